// Sizes, normalises and lays out an image for one of a model's inputs.
#include <math.h>

#include "cli/cli.h"

enum { CHANNEL, ROW, COLUMN, IMAGENET_RESIZE = 256, IMAGENET_CROP = 224 };
static const wk_per_channel imagenet_mean = {{0.485, 0.456, 0.406}, 3};
static const wk_per_channel imagenet_deviation = {{0.229, 0.224, 0.225}, 3};

// Which of the input's dimensions is the channel (-1 for none), the row and the column.
typedef struct {
  int dim[3];
} layout;

static bool is_fixed(const wick_port *port, int dim) {
  return !port->min_sizes || port->min_sizes[dim] == port->max_sizes[dim];
}

static bool may_be_channels(const wick_port *port, int dim) {
  return is_fixed(port, dim) && port->value.tensor.sizes[dim] >= 1 &&
         port->value.tensor.sizes[dim] <= WK_IMAGE_MAX_CHANNELS;
}

static layout layout_of(wk_cli *cli, const char *path, const wick_port *port) {
  const wick_tensor *t = &port->value.tensor;
  if (port->value.kind != WICK_KIND_TENSOR)
    wk_stop(cli->job, WICK_BAD_INPUT, "%s is an image, but input %s is not a tensor", path, port->name);
  wk_type type = wk_tensor_from(t).type;
  int n = t->rank;
  if ((wk_is_float(t->dtype) || t->dtype == WICK_UINT8) && wk_numel(NULL, &type) > 0) {
    if (n >= 3 && may_be_channels(port, n - 3)) return (layout){{n - 3, n - 2, n - 1}};
    if (n >= 3 && may_be_channels(port, n - 1)) return (layout){{n - 1, n - 3, n - 2}};
    if (n == 3 || (n == 2 && t->sizes[0] > 1 && is_fixed(port, 0))) return (layout){{-1, n - 2, n - 1}};
  }
  wk_stop(
      cli->job, WICK_BAD_INPUT,
      "%s is an image, but input %s is %s; an image needs floats or uint8 with a height, a width and at most "
      "%d channels",
      path, port->name, wk_type_text(NULL, &type).text, WK_IMAGE_MAX_CHANNELS);
}

// The size that the model or the preset demands; 0 where the image decides.
static int64_t crop_length(const wk_cli *cli, const wick_port *port, int dim) {
  if (is_fixed(port, dim)) return port->value.tensor.sizes[dim];
  return cli->imagenet && !cli->resize.height ? IMAGENET_CROP : 0;
}

// As torchvision's Resize(n), which rounds the longer side down.
static wk_image_size with_shorter_side(wk_image_size size, int64_t n) {
  if (size.height <= size.width) return (wk_image_size){n, n * size.width / size.height};
  return (wk_image_size){n * size.height / size.width, n};
}

// The smallest size in the image's own proportions that covers `crop`.
static wk_image_size covering(wk_image_size size, wk_image_size crop) {
  if (crop.height * size.width >= crop.width * size.height)
    return (wk_image_size){crop.height, crop.height * size.width / size.height};
  return (wk_image_size){crop.width * size.height / size.width, crop.width};
}

static wk_image_size resized_size(wk_cli *cli, const char *path, wk_image_size size, wk_image_size crop) {
  if (cli->resize.height) return cli->resize.width ? cli->resize : with_shorter_side(size, cli->resize.height);
  if (cli->imagenet)
    return covering(size, (wk_image_size){crop.height * IMAGENET_RESIZE / IMAGENET_CROP,
                                          crop.width * IMAGENET_RESIZE / IMAGENET_CROP});
  if ((!crop.height || crop.height == size.height) && (!crop.width || crop.width == size.width)) return size;
  if (!cli->quiet)
    wk_print_note(
        NULL, wk_printf(cli->job, "%s is %lldx%lld; resized and cropped to fit the model (see --resize)", path,
                        (long long)size.height, (long long)size.width));
  wk_image_size cover = covering(size, crop);
  return (wk_image_size){cover.height ? cover.height : 1, cover.width ? cover.width : 1};
}

static double for_channel(wk_cli *cli, const wk_per_channel *values, int64_t channel, int64_t channels) {
  if (values->count != 1 && values->count != channels)
    wk_stop(cli->job, WICK_BAD_INPUT, "the model takes %lld channel%s, but the mean or deviation is for %d",
            (long long)channels, wk_plural((uint64_t)channels), values->count);
  return values->at[values->count == 1 ? 0 : channel];
}

static void normalise(wk_cli *cli, const wk_tensor *planes, const wick_port *port) {
  static const wk_per_channel zero = {{0}, 1}, one = {{1}, 1};
  bool raw = port->value.tensor.dtype == WICK_UINT8;
  if (raw && (cli->mean.count || cli->deviation.count))
    wk_stop(cli->job, WICK_BAD_INPUT, "input %s is uint8, so it takes no --mean or --std", port->name);
  const wk_per_channel *means = cli->imagenet && !raw ? &imagenet_mean : &zero;
  const wk_per_channel *deviations = cli->imagenet && !raw ? &imagenet_deviation : &one;
  if (cli->mean.count) means = &cli->mean;
  if (cli->deviation.count) deviations = &cli->deviation;
  int64_t channels = planes->type.size[CHANNEL], area = planes->type.size[ROW] * planes->type.size[COLUMN];
  for (int64_t c = 0; c < channels; c++) {
    double mean = for_channel(cli, means, c, channels), deviation = for_channel(cli, deviations, c, channels);
    float *plane = wk_element(planes, c * area);
    for (int64_t i = 0; i < area; i++)
      plane[i] = (float)(raw ? round(plane[i] * 255.0) : (plane[i] - mean) / deviation);
  }
}

static wk_tensor laid_out(wk_job *job, const wk_tensor *planes, layout where, const wick_tensor *wanted) {
  wk_tensor view = {.type = {wanted->dtype, wanted->rank}, .data = planes->data};
  for (int d = 0; d < wanted->rank; d++) view.type.size[d] = 1;
  for (int i = where.dim[CHANNEL] < 0 ? ROW : CHANNEL; i <= COLUMN; i++) {
    view.type.size[where.dim[i]] = planes->type.size[i];
    view.stride[where.dim[i]] = planes->stride[i];
  }
  wk_tensor input = wk_dense(&view.type, wk_borrow(job, wk_type_bytes(&view.type)));
  view.type.dtype = planes->type.dtype;
  wk_copy(&input, &view);
  return input;
}

static void free_image(void *image) { wk_image_free(image); }

wk_tensor wk_read_picture(wk_cli *cli, const char *path, const void *file, size_t bytes,
                          const wick_port *port) {
  wk_job *job = cli->job;
  layout where = layout_of(cli, path, port);
  int channels = where.dim[CHANNEL] < 0 ? 1 : (int)port->value.tensor.sizes[where.dim[CHANNEL]];
  wk_image *image = WK_NEW(job, wk_image);
  wk_defer(job, free_image, image);
  wk_check_reading(cli, path, wk_image_decode(file, bytes, channels, image, wk_job_error(job)));

  wk_image_size size = {image->pixels.type.size[ROW], image->pixels.type.size[COLUMN]};
  wk_image_size crop = {crop_length(cli, port, where.dim[ROW]), crop_length(cli, port, where.dim[COLUMN])};
  size = resized_size(cli, path, size, crop);
  if (size.height < crop.height || size.width < crop.width)
    wk_stop(job, WICK_BAD_INPUT, "--resize makes %s %lldx%lld, but input %s needs %lldx%lld", path,
            (long long)size.height, (long long)size.width, port->name, (long long)crop.height,
            (long long)crop.width);
  wk_type type = {WICK_FLOAT32,
                  3,
                  {channels, crop.height ? crop.height : size.height, crop.width ? crop.width : size.width}};
  if (wk_dim_mul(NULL, type.size[ROW], type.size[COLUMN]) > WK_IMAGE_MAX_PIXELS)
    wk_stop(job, WICK_UNSUPPORTED, "resized, %s would pass the limit of %d pixels", path, WK_IMAGE_MAX_PIXELS);

  wk_tensor planes = wk_dense(&type, wk_borrow(job, wk_type_bytes(&type)));
  wk_check(job, wk_image_resample(image, size.height, size.width, &planes, wk_job_error(job)));
  wk_image_free(image);
  normalise(cli, &planes, port);
  wk_tensor input = laid_out(job, &planes, where, &port->value.tensor);
  wk_give_back(job, planes.data);
  return input;
}
