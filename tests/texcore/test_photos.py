import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from texcore.errors import InputError, PhotoError
from texcore.photos import Depth, decoding, each_photo, read_photo, survey

RGB = np.ascontiguousarray(data.coffee()[100:148, 200:264])
GREY = np.ascontiguousarray(RGB[..., 0])

# How a camera stores an upright picture under each EXIF orientation, from the EXIF standard.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, 1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def pixels(photo, depth=None):
    return np.asarray(read_photo(photo, depth)).astype(int)


def deepen(array, white, dtype=np.uint16):
    scaled = array / 255 * white
    return (scaled if np.dtype(dtype).kind == "f" else scaled.round()).astype(dtype)


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT")


@pytest.mark.parametrize("name", ["a.JPG", "a.Png", "no_suffix"])
@pytest.mark.parametrize(
    ("kind", "options", "error"),
    [
        ("PNG", {}, 0),
        ("TIFF", {"compression": "tiff_lzw"}, 0),
        ("BMP", {}, 0),
        ("WEBP", {"lossless": True}, 0),
        ("JPEG", {"quality": 98, "subsampling": 0}, 2),
        ("AVIF", {"quality": 98}, 3),
        ("HEIF", {"quality": 98}, 3),
        ("GIF", {}, 4),
    ],
)
def test_content_decides_the_format(tmp_path, name, kind, options, error):
    pillow_heif.register_heif_opener()
    Image.fromarray(RGB).save(tmp_path / name, kind, **options)
    assert list(each_photo(tmp_path)) == [tmp_path / name]
    assert np.abs(pixels(tmp_path / name) - RGB).mean() <= error


def test_sun_raster(tmp_path):
    header = struct.pack(">8I", 0x59A66A95, 64, 48, 8, GREY.size, 1, 0, 0)
    (tmp_path / "a.ras").write_bytes(header + GREY.tobytes())
    assert np.array_equal(pixels(tmp_path / "a.ras"), GREY)


def test_heic_without_the_extra_says_what_to_install(tmp_path, monkeypatch):
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(tmp_path / "a.heic")
    monkeypatch.setattr(decoding, "_formats", lambda: decoding.FORMATS)
    with pytest.raises(PhotoError, match="pip install pillow-heif"):
        read_photo(tmp_path / "a.heic")


@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    colour, grey = (np.ascontiguousarray(STORED[orientation](a)) for a in (RGB, GREY))
    Image.fromarray(colour).save(tmp_path / "a.png", exif=exif)
    Image.fromarray(colour).save(tmp_path / "a.tif", exif=exif)
    Image.fromarray(colour).save(tmp_path / "a.jpg", exif=exif, quality=98, subsampling=0)
    Image.fromarray(deepen(grey, 65535)).save(tmp_path / "deep.png", exif=exif)
    tifffile.imwrite(
        tmp_path / "deep.tif", deepen(colour, 65535), extratags=[(274, "H", 1, orientation)]
    )
    for name in ("a.png", "a.tif", "deep.tif"):
        assert np.array_equal(pixels(tmp_path / name), RGB), name
    assert np.array_equal(pixels(tmp_path / "deep.png"), GREY)
    assert np.abs(pixels(tmp_path / "a.jpg") - RGB).mean() < 2
    for name in ("a.png", "a.tif"):
        with Image.open(tmp_path / name) as opened:
            assert np.array_equal(pixels(opened), RGB), name


@pytest.mark.parametrize("clean", [GREY, RGB], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("white", "dtype"),
    [(65535, "u2"), (65535, ">u2"), (4095, "u2"), (1023, "i4"), (1, "f4"), (255, "f8")],
)
def test_deep_photos_read_as_their_8_bit_originals(tmp_path, clean, white, dtype):
    deep = deepen(clean, white, dtype)
    kind = "rgb" if clean is RGB else "minisblack"
    tifffile.imwrite(tmp_path / "a.tif", deep, compression="lzw", photometric=kind)
    assert np.array_equal(pixels(tmp_path / "a.tif"), clean)
    assert np.array_equal(pixels(deep), clean)
    if dtype == "u2":
        (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
        assert np.array_equal(pixels(tmp_path / "a.png"), clean)


def test_planar_and_inverted_deep_tiffs(tmp_path):
    planes = deepen(RGB, 65535).transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "b.tif", deepen(255 - GREY, 65535), photometric="miniswhite")
    assert np.array_equal(pixels(tmp_path / "a.tif"), RGB)
    assert np.array_equal(pixels(tmp_path / "b.tif"), GREY)


def test_a_data_set_has_one_range_so_dark_photos_stay_dark(tmp_path):
    dark = GREY // 8
    for name, clean in (("bright", GREY), ("dark", dark)):
        tifffile.imwrite(tmp_path / f"{name}.tif", deepen(clean, 4095))
    tifffile.imwrite(tmp_path / "float.tif", deepen(dark, 1, "f4"))
    depth, errors = survey(sorted(tmp_path.iterdir()))
    assert (depth, errors) == (Depth(integers=(0, 4095), floats=(0, 1)), [])
    assert np.array_equal(pixels(tmp_path / "dark.tif", depth), dark)
    assert pixels(tmp_path / "dark.tif").mean() > 3 * dark.mean()


def test_values_beyond_a_decided_range_are_refused_and_beyond_a_given_one_clipped():
    deep = deepen(GREY, 65535)
    with pytest.raises(PhotoError, match="outside the model's range"):
        read_photo(deep, Depth(integers=(0, 4095)))
    expected = np.minimum(deep / 4095 * 255, 255).round()
    assert np.array_equal(pixels(deep, Depth.fixed((0, 4095))), expected)
    with pytest.raises(InputError, match="rising"):
        Depth.fixed((5, 5))


def test_transparency_hides_what_lies_under_it(tmp_path):
    alpha = np.full(GREY.shape, 255, np.uint8)
    alpha[:10] = 0
    expected = np.where(alpha[..., None], RGB, 255)
    rgba = np.dstack([RGB, alpha])
    Image.fromarray(rgba).save(tmp_path / "a.png")
    (tmp_path / "b.png").write_bytes(imagecodecs.png_encode(deepen(rgba, 65535)))
    for photo in (tmp_path / "a.png", tmp_path / "b.png", rgba):
        assert np.array_equal(pixels(photo), expected)
    palette = Image.fromarray((alpha > 0).astype(np.uint8)).convert("P")
    palette.putpalette([1, 2, 3, 40, 50, 60])
    palette.save(tmp_path / "c.png", transparency=0)
    assert np.array_equal(pixels(tmp_path / "c.png"), np.where(alpha[..., None], [40, 50, 60], 255))


def test_cmyk(tmp_path):
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "a.jpg", quality=98, subsampling=0)
    assert np.abs(pixels(tmp_path / "a.jpg") - RGB).mean() < 2


def test_arrays_and_tensors():
    tensor = torch.from_numpy(RGB).permute(2, 0, 1)
    for photo in (RGB, RGB / 255, RGB.astype(np.int64), tensor, tensor / 255, tensor.numpy()):
        assert np.array_equal(pixels(photo), RGB)
    assert len(list(each_photo([torch.stack([tensor] * 3), RGB]))) == 4


@pytest.mark.parametrize(
    ("photo", "cause"),
    [
        (np.zeros((9, 9, 9)), "shape"),
        (np.zeros((0, 5)), "no pixels"),
        (np.full((8, 8), np.nan), "NaN"),
        (3, "int is not a photo"),
        ("missing.jpg", "No such file"),
        ("raw.NEF", "camera raw"),
    ],
)
def test_bad_photos_name_the_cause(photo, cause):
    with pytest.raises(PhotoError, match=cause):
        read_photo(photo)


def test_the_pixel_limit_is_checked_on_the_header(tmp_path):
    limit = Image.MAX_IMAGE_PIXELS
    for name, side in (("big", 16_000), ("huge", 60_000), ("phone", 14_200)):
        (tmp_path / name).write_bytes(png_header(side, side))
    assert not decoding.is_deep(tmp_path / "phone")
    for name in ("big", "huge"):
        with pytest.raises(PhotoError, match="limit of 250 MP"):
            read_photo(tmp_path / name)
    assert limit == Image.MAX_IMAGE_PIXELS


@given(st.sampled_from(["JPEG", "PNG", "BMP", "TIFF"]), st.floats(0, 0.9))
def test_a_cut_file_is_an_error_not_half_a_photo(tmp_path_factory, kind, share):
    path = tmp_path_factory.mktemp("cut") / "a.jpg"
    Image.fromarray(RGB).save(path, kind)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(PhotoError):
        read_photo(path)
