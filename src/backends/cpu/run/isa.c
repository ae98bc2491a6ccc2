// The instruction sets that the kernels were built for, and which of them this machine has.
#include <string.h>

#include "backends/cpu/run/step.h"

#if defined(WK_CPU_HAS_AVX)
#include <cpuid.h>
#elif defined(WK_CPU_HAS_NEON) && defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(WK_CPU_HAS_NEON)
#include <sys/auxv.h>
#endif

#define EACH_SET(X) X(generic) X(avx2) X(avx_vnni) X(avx512) X(avx512_vnni) X(neon) X(neon_dot) X(neon_i8mm)
#define DECLARE(set) extern const wk_cpu_kernel *const wk_cpu_kernels_##set[];
#define NAME(set) #set,
EACH_SET(DECLARE)
const char *const wk_cpu_isa_names[] = {"auto", EACH_SET(NAME) NULL};

static bool always(void) { return true; }
#if defined(WK_CPU_HAS_AVX)
// Not every compiler's __builtin_cpu_supports knows F16C and AVX-VNNI.
static bool has_avx2(void) {
  unsigned a, b, c, d;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __get_cpuid(1, &a, &b, &c, &d) &&
         c & bit_F16C;
}
#ifdef WK_CPU_HAS_NEWER_AVX
static bool has_avx_vnni(void) {
  enum { AVX_VNNI = 1 << 4 };
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & AVX_VNNI && has_avx2();
}
static bool has_avx512(void) {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}
static bool has_avx512_vnni(void) { return has_avx512() && __builtin_cpu_supports("avx512vnni"); }
#endif
#elif defined(WK_CPU_HAS_NEON) && defined(__APPLE__)
static bool has_feature(const char *name) {
  int32_t value = 0;
  size_t bytes = sizeof value;
  return sysctlbyname(name, &value, &bytes, NULL, 0) == 0 && value;
}
static bool has_dot(void) { return has_feature("hw.optional.arm.FEAT_DotProd"); }
static bool has_i8mm(void) { return has_dot() && has_feature("hw.optional.arm.FEAT_I8MM"); }
#elif defined(WK_CPU_HAS_NEON)
static bool has_dot(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP; }
static bool has_i8mm(void) { return has_dot() && getauxval(AT_HWCAP2) & HWCAP2_I8MM; }
#endif

#define SET(set, is_present) \
  { #set, is_present, wk_cpu_kernels_##set }
// The fastest first.
static const struct {
  const char *name;
  bool (*is_present)(void);
  const wk_cpu_kernel *const *kernels;
} sets[] = {
#if defined(WK_CPU_HAS_SIMDE)
    SET(avx512_vnni, always),
    SET(avx512, always),
#ifdef __x86_64__
    SET(avx_vnni, always),
#endif
#elif defined(WK_CPU_HAS_AVX)
#ifdef WK_CPU_HAS_NEWER_AVX
    SET(avx512_vnni, has_avx512_vnni),
    SET(avx512, has_avx512),
    SET(avx_vnni, has_avx_vnni),
#endif
    SET(avx2, has_avx2),
#elif defined(WK_CPU_HAS_NEON)
    SET(neon_i8mm, has_i8mm),
    SET(neon_dot, has_dot),
    SET(neon, always),
#endif
    SET(generic, always),
};

wick_status wk_cpu_choose_isa(const char *name, const wk_cpu_kernel *const **kernels, wick_error *err) {
  for (size_t i = 0; i < WK_COUNT(sets); i++) {
    if ((strcmp(name, "auto") != 0 && strcmp(name, sets[i].name) != 0) || !sets[i].is_present()) continue;
    *kernels = sets[i].kernels;
    return WICK_OK;
  }
  return wk_fail(err, WICK_UNSUPPORTED, "cpu.isa is %s, which this machine lacks (try auto)", name);
}
