"""Images as inputs, against Pillow and torchvision."""

import io

import numpy as np
import pytest
import torch
from harness import export, wick
from PIL import Image, ImageOps
from torchvision.transforms import functional as transforms

HEIGHT, WIDTH = 30, 45
ANY = torch.export.Dim.DYNAMIC


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    """For a shape and a dtype, a program that returns its input. None stands for a dynamic size."""
    folder = tmp_path_factory.mktemp("echo")

    def program(*shape, dtype=torch.float32):
        path = folder / f"{shape}{dtype}.pt2"
        example = torch.zeros([size or 9 + dim for dim, size in enumerate(shape)], dtype=dtype)
        dynamic = [{dim: ANY for dim, size in enumerate(shape) if size is None}]
        return path if path.exists() else export(lambda x: x.clone(), [example], path, dynamic)

    return program


def photo(height=HEIGHT, width=WIDTH):
    """Smooth, as photos are, and unlike any turn or mirror of itself."""
    coarse = np.random.default_rng(0).integers(0, 256, (3, 4, 4), dtype=np.uint8)
    return Image.merge("RGBA", [Image.fromarray(coarse[..., c]).resize((width, height)) for c in range(4)])


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def see(program, folder, content, *flags, status=0):
    (folder / "photo").write_bytes(content)
    done = wick("run", program, folder / "photo", "-o", folder, *flags, status=status)
    return done.stderr if status else torch.from_numpy(np.load(folder / "call0/out0.npy"))


def assert_near(got, want, levels=0.01):
    torch.testing.assert_close(got, want, rtol=0, atol=levels / 255)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_every_kind_of_png(echo, tmp_path, mode):
    image = photo().convert(mode) if "A" in mode else photo().convert("RGB").convert(mode)
    want = transforms.to_tensor(image.convert("RGB"))[None]
    assert_near(see(echo(1, 3, None, None), tmp_path, encoded(image)), want)


def test_sixteen_bits_are_kept(echo, tmp_path):
    deep = np.random.default_rng(0).integers(0, 65536, (HEIGHT, WIDTH), dtype=np.uint16)
    got = see(echo(1, 3, None, None), tmp_path, encoded(Image.fromarray(deep)))
    assert_near(got, torch.tensor(deep / 65535).float().expand(1, 3, -1, -1), levels=1e-4)


@pytest.mark.parametrize(
    ("mode", "orientation", "progressive"),
    [("RGB", turn, False) for turn in range(1, 9)] + [("L", 6, False), ("RGB", 6, True), ("CMYK", 1, False)],
)
def test_a_jpeg_is_turned_upright(echo, tmp_path, mode, orientation, progressive):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(photo().convert(mode), "JPEG", exif=exif, progressive=progressive, subsampling=0)
    want = transforms.to_tensor(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))
    assert_near(see(echo(1, 3, None, None), tmp_path, content), want[None], levels=4)  # decoders round apart


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_orientation_is_found_among_other_metadata(echo, tmp_path, kind):
    exif, image = Image.Exif(), photo().convert("RGB")
    exif[0x0112] = 8
    content = encoded(image, kind, exif=exif, quality=100, subsampling=0, icc_profile=bytes(70000))
    if kind == "JPEG":  # editors put XMP first
        content = content[:2] + b"\xff\xe1\0\x23http://ns.adobe.com/xap/1.0/\0<x/>" + content[2:]
    want = transforms.to_tensor(image.rotate(90, expand=True))
    assert_near(see(echo(1, 3, None, None), tmp_path, content), want[None], levels=8)


def test_a_palette_may_be_small_and_transparent(echo, tmp_path):
    image = photo().convert("RGB").quantize(4)
    got = see(echo(1, 3, None, None), tmp_path, encoded(image, bits=2, transparency=1))
    assert_near(got, transforms.to_tensor(image.convert("RGB"))[None])


@pytest.mark.parametrize("size", [(HEIGHT, WIDTH), (301, 97), (5, 7)])
@pytest.mark.parametrize(
    ("flags", "resize", "mean", "deviation"),
    [
        ([], 14, [0], [1]),
        (["--resize", 19, "--mean", 0.5, "--std", "0.5,1,2"], 19, [0.5], [0.5, 1, 2]),
        (["--resize", "15x21"], [15, 21], [0], [1]),
        (["--imagenet"], 16, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ],
)
def test_resize_crop_and_normalise_as_torchvision(echo, tmp_path, size, flags, resize, mean, deviation):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), dtype=np.uint8))
    want = transforms.center_crop(transforms.resize(transforms.to_tensor(image), resize), 14)
    got = see(echo(1, 3, 14, 14), tmp_path, encoded(image), *flags)
    assert_near(got, transforms.normalize(want, mean, deviation)[None], levels=0.1)


def test_the_preset_sizes_a_dynamic_input(echo, tmp_path):
    assert see(echo(1, 3, None, None), tmp_path, encoded(photo()), "--imagenet").shape == (1, 3, 224, 224)
    assert see(echo(1, 3, None, None), tmp_path, encoded(photo()), "--resize", 10).shape == (1, 3, 10, 15)


def test_the_input_decides_layout_channels_and_dtype(echo, tmp_path):
    rgba = torch.from_numpy(np.array(photo()))
    last = see(echo(1, HEIGHT, WIDTH, 3, dtype=torch.uint8), tmp_path, encoded(photo()))
    assert torch.equal(last, rgba[None, ..., :3])
    assert_near(see(echo(4, HEIGHT, WIDTH), tmp_path, encoded(photo())), rgba.permute(2, 0, 1) / 255)
    grey = transforms.to_tensor(photo().convert("L"))[0]
    assert_near(see(echo(HEIGHT, WIDTH), tmp_path, encoded(photo())), grey, levels=2)


PNG, JPEG = encoded(photo()), encoded(photo().convert("RGB"), "JPEG")
REFUSED = [
    ((1, 3, 14, 14), PNG[: len(PNG) // 2], [], "damaged or cut short"),
    ((1, 3, 14, 14), JPEG[:-100], [], "cut short"),
    ((1, 3, 14, 14), PNG[:10], [], "header is damaged"),
    ((1, 3, 14, 14), encoded(photo(), "GIF"), [], "a PNG or a JPEG"),
    ((1, 3, 14, 14), encoded(photo(), "WEBP"), [], "is a WebP image"),
    ((1, 3, 14, 14), b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", [], "is a HEIC image"),
    ((1, 3, 14, 14), encoded(Image.new("1", (16385, 16384))), [], "the limit is"),
    ((1, 3, 14, 14), PNG, ["--resize", 10], "10x15, but input inputs_0 needs 14x14"),
    ((1, 3, 14, 14), PNG, ["--mean", "1,2"], "takes 3 channels"),
    ((HEIGHT, WIDTH), PNG, ["--imagenet"], "takes 1 channel,"),
    ((1, 128), PNG, [], "is an image, but input inputs_0 is float32[1, 128]"),
    ((2, 3, 14, 14), PNG, [], "float32[1, 3, 14, 14]"),
]


@pytest.mark.parametrize(("shape", "content", "flags", "cause"), REFUSED, ids=[row[3] for row in REFUSED])
def test_an_image_that_does_not_fit_is_refused(echo, tmp_path, shape, content, flags, cause):
    assert cause in see(echo(*shape), tmp_path, content, *flags, status=1)
