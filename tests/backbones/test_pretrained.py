import numpy as np
import pytest
from safetensors.numpy import save_file

from jaxssl.backbones.pretrained import load_backbone
from jaxssl.data import pictures
from jaxssl.errors import UserError

IMAGES = np.random.default_rng(0).integers(256, size=(5, 224, 224, 3), dtype=np.uint8)


def test_features_keep_their_order_around_unreadable_files(small_backbone, tmp_path, save_image):
    paths = [str(save_image(tmp_path / f"{i}.png", image)) for i, image in enumerate(IMAGES)]
    for place in (0, 3, 7):
        (tmp_path / f"bad{place}.png").write_bytes(bytes(place))
        paths.insert(place, str(tmp_path / f"bad{place}.png"))
    x, problems, _ = pictures.features(paths, small_backbone)
    assert list(problems) == [0, 3, 7]
    np.testing.assert_allclose(x[:], load_backbone(small_backbone)(IMAGES), atol=1e-4)


def test_without_weights_or_network_the_message_gives_both_ways(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(UserError, match=r"(?s)into a folder.*--recipe pixels"):
        load_backbone("facebook/dinov2-base")


def test_other_weights_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"model\.safetensors does not exist"):
        load_backbone(str(tmp_path))
    save_file({"fc.weight": np.zeros((2, 2))}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="not a whole DINOv2"):
        load_backbone(str(tmp_path))
