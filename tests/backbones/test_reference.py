"""The backbones against the implementations that their weights were published for."""

import numpy as np
import pytest
from onnxruntime import InferenceSession

from jaxssl import ops
from jaxssl.backbones.pretrained import load_backbone
from jaxssl.serving.onnx_graph import to_onnx

pytestmark = pytest.mark.torch
IMAGES = np.random.default_rng(0).integers(256, size=(2, 16, 16, 3), dtype=np.uint8)
IMAGES = IMAGES.repeat(14, axis=1).repeat(14, axis=2)


@pytest.fixture
def no_network():
    """These tests download weights."""


def assert_same(spec, reference):
    import torch

    x = (IMAGES / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        expected = reference(torch.tensor(x).float().permute(0, 3, 1, 2)).numpy()
    backbone = load_backbone(spec)
    with ops.plain():
        exported = to_onnx(backbone, IMAGES.shape[1:], "uint8").SerializeToString()
    for found in (backbone(IMAGES), InferenceSession(exported).run(None, {"x": IMAGES})[0]):
        assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


def test_dinov2():
    from transformers import Dinov2Model

    model = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    assert_same("facebook/dinov2-small", lambda x: model(x).pooler_output)


def test_resnet_50():
    import timm

    model = timm.create_model("resnet50.tv_in1k", pretrained=True, num_classes=0)
    assert_same("timm/resnet50.tv_in1k", model.eval())


def test_resnet_101_from_a_folder(tmp_path):
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    model = timm.create_model("resnet101", num_classes=0, zero_init_last=False).eval()
    for name, value in model.state_dict().items():
        if "bn" in name and value.ndim:
            value.uniform_(0.3, 0.6)
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    assert_same(str(tmp_path), model)
