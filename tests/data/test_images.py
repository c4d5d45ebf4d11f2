"""A file as people save it decodes like a clean copy."""

import numpy as np
import pytest
from PIL import Image

from jaxssl.data import images
from jaxssl.data.images import decode, in_parallel, upright_size

RGB = np.random.default_rng(0).integers(256, size=(6, 10, 3), dtype=np.uint8)
GREY = RGB[..., 0]


@pytest.fixture
def decoded(tmp_path, save_image):
    return lambda name, image, **how: decode(str(save_image(tmp_path / name, image, **how)), None)


@pytest.mark.parametrize("kind", ["png", "webp", "tif", "jpg"])
def test_exif_rotation_is_undone_once(decoded, kind, tmp_path):
    exif, upright = Image.Exif(), np.tile(np.arange(0, 200, 20, np.uint8)[:, None], (6, 1, 3))
    exif[0x0112] = 6
    found = decoded(f"a.{kind}", np.rot90(upright).copy(), exif=exif, lossless=True)
    np.testing.assert_allclose(found, upright, atol=4 if kind == "jpg" else 0)
    assert upright_size(str(tmp_path / f"a.{kind}")) == (6, 10)


def test_cmyk_palette_and_grey_equal_their_rgb_copies(decoded):
    palette = Image.fromarray(RGB).quantize(64)
    np.testing.assert_array_equal(decoded("a.tif", Image.fromarray(RGB).convert("CMYK")), RGB)
    np.testing.assert_array_equal(decoded("b.png", palette), RGB)
    np.testing.assert_array_equal(decoded("c.png", GREY), np.dstack([GREY] * 3))


def test_alpha_goes_on_white(decoded):
    found = decoded("a.png", np.uint8([[[9, 9, 9, 0], [0, 0, 0, 51], [1, 2, 3, 255]]]))
    assert found.tolist() == [[[255] * 3, [204] * 3, [1, 2, 3]]]
    palette = Image.fromarray(RGB).quantize(64)
    assert decoded("b.png", palette, transparency=palette.getpixel((0, 0)))[0, 0].min() == 255


@pytest.mark.parametrize(
    ("name", "deep"),
    [
        ("a.png", GREY // 2 * np.uint16(257)),
        ("a.tif", GREY // 2 * np.uint16(257)),
        ("b.tif", (GREY // 2 * np.uint16(257)).astype(">u2")),
        ("c.tif", GREY // 2 / np.float32(255)),
    ],
)
def test_deep_images_equal_their_8_bit_copies_by_a_fixed_scale(decoded, name, deep):
    np.testing.assert_array_equal(decoded(name, deep)[..., 0], GREY // 2)


def test_an_array_and_its_file_are_stretched_alike(tmp_path, save_image):
    from_file = decode(str(save_image(tmp_path / "a.png", RGB)), (4, 4))
    assert from_file.shape == (4, 4, 3)
    np.testing.assert_array_equal(from_file, decode(RGB, (4, 4)))


def test_unreadable_files_give_their_reason(decoded, tmp_path, save_image, monkeypatch):
    whole = save_image(tmp_path / "cut.jpg", np.tile(RGB, (20, 20, 1))).read_bytes()
    files = {"cut.jpg": whole[: len(whole) // 2], "empty.png": b"", "a.heic": b"\0\0\0\x18ftypheic"}
    for (name, content), reason in zip(files.items(), ["truncated", "empty", "not a"], strict=True):
        (tmp_path / name).write_bytes(content)
        assert reason in decode(str(tmp_path / name), (4, 4))
    assert "outside 0..1" in decoded("floats.tif", GREY.astype(np.float32))
    monkeypatch.setattr(images, "MOST_PIXELS", 59)
    assert "over the limit" in decoded("large.png", RGB)


def test_parallel_work_keeps_its_order():
    assert list(in_parallel(str.upper, names := [f"a{i}" for i in range(700)])) == [
        name.upper() for name in names
    ]
