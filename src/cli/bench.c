#include "cli/cli.h"

static void bench(wk_cli *cli) {
  double start = wk_now_ms();
  wick_method *method = wk_open_method(cli, wk_open_model(cli, cli->words.at[0], NULL));
  double load_ms = wk_now_ms() - start;
  wk_invocation invocation = wk_read_inputs(cli, method, 1, cli->words.count);
  double first_ms = wk_invoke(cli->job, &invocation);
  wk_timing warm = wk_time_runs(cli->job, &invocation, cli->seconds);
  printf(cli->json ? "{\"load_ms\": %.6f, \"first_ms\": %.6f, \"median_ms\": %.6f, \"min_ms\": %.6f, "
                     "\"runs\": %lld, \"peak_rss_mb\": %.2f}\n"
                   : "load    %10.3f ms\nfirst   %10.3f ms\nmedian  %10.3f ms\nfastest %10.3f ms of %lld runs\n"
                     "memory  %10.1f MiB at peak\n",
         load_ms, first_ms, warm.median_ms, warm.min_ms, (long long)warm.runs, wk_peak_resident_mb(cli->job));
}

const wk_command wk_bench_command = {
    "bench",
    "MODEL INPUT... [FLAG...]",
    "Time a model's load, first run and warm runs, and measure its memory.",
    1,
    SIZE_MAX,
    {wk_seconds_flags, wk_json_flags, wk_load_flags, wk_image_flags, wk_target_flags, wk_quantise_flags,
     wk_weights_flags},
    bench,
};
