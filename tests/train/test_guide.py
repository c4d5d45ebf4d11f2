import json
import re
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs" / "add-a-method.md"


def test_the_method_of_the_guide_trains_and_exports(command, tmp_path):
    config, run = tmp_path / "entropy.py", tmp_path / "run"
    config.write_text(re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1])
    assert command("train", "--config", config, "--workdir", run) == 0
    assert json.loads((run / "summary.json").read_text())["test_error"] < 20
    assert command("export", run, "--config", config, "--out", tmp_path / "model.onnx") == 0
