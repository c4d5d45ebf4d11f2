from bench.steps import stand_in
from jaxssl.config.files import find_config, load_config
from jaxssl.train.run import prepare


def test_the_timed_step_has_every_term_and_needs_no_download(tmp_path):
    shipped = load_config(find_config("mnist_etgan"))
    timed = stand_in(shipped, tmp_path)
    assert list(timed.method.phases().values()) == [timed.method]
    assert (timed.method.generated_from, timed.method.weights) == (0, shipped.method.weights)
    assert prepare(timed)[0].train.x.shape == (60_000, 28, 28, 1)
