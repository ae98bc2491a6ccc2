// How many cores this process may keep busy.
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/pool.h"

static long lesser(long a, long b) { return a < b ? a : b; }

#ifdef __linux__
enum { LINE = 512 };

static bool read_line(const char *folder, const char *name, char *line) {
  char path[2 * LINE];
  wk_format(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return false;
  bool found = fgets(line, LINE, file) != NULL;
  (void)fclose(file);
  return found;
}

// Both are microseconds as text. "max" and -1 mean no limit.
static long cores_in(const char *quota_text, const char *period_text) {
  long quota = strtol(quota_text, NULL, 10), period = strtol(period_text, NULL, 10);
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : LONG_MAX;
}

// Version 2 of cgroups: the least "QUOTA PERIOD" of this process's group and of the groups above it.
static long unified_quota(void) {
  static const char root[] = "/sys/fs/cgroup";
  char line[LINE], folder[LINE + sizeof root];
  bool named = read_line("/proc/self", "cgroup", line) && strncmp(line, "0::", 3) == 0;
  wk_format(folder, sizeof folder, "%s%.*s", root, named ? (int)strcspn(line + 3, "\n") : 0, line + 3);
  long cores = LONG_MAX;
  for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0')
    if (read_line(folder, "cpu.max", line)) cores = lesser(cores, cores_in(line, line + strcspn(line, " ")));
  return cores;
}

// Version 1, where a container sees its own group as the root.
static long legacy_quota(void) {
  static const char folder[] = "/sys/fs/cgroup/cpu";
  char quota[LINE], period[LINE];
  bool found = read_line(folder, "cpu.cfs_quota_us", quota) && read_line(folder, "cpu.cfs_period_us", period);
  return found ? cores_in(quota, period) : LONG_MAX;
}

static long granted_cores(void) {
  cpu_set_t mask;
  long cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : sysconf(_SC_NPROCESSORS_ONLN);
  return lesser(cores, lesser(unified_quota(), legacy_quota()));
}
#else
static long granted_cores(void) { return sysconf(_SC_NPROCESSORS_ONLN); }
#endif

int wk_usable_cores(void) {
  long cores = lesser(granted_cores(), WK_MAX_THREADS);
  return cores < 1 ? 1 : (int)cores;
}
