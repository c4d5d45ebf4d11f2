from dataclasses import replace

from jaxssl.config.files import find_config, load_config
from jaxssl.train.display import Display


def after_three_steps(experiment, rate, capsys):
    display = Display(experiment)
    display.update(step=1, rate=rate / 3, seconds=20)
    display.update(step=2, rate=rate, seconds=30)
    display.update(step=3, rate=rate, seconds=40)
    return capsys.readouterr().out


def test_a_run_of_weeks_on_a_cpu_is_told_once_what_to_run_instead(capsys):
    experiment = load_config(find_config("cifar_etgan"))
    text = after_three_steps(experiment, 0.1, capsys)
    assert text.count("about 23 days") == 1
    assert "--steps 641 --batch.labelled 16 --batch.unlabelled 32 --batch.generated 25" in text
    assert "CPU" not in after_three_steps(replace(experiment, steps=500), 0.1, capsys)


def test_progress_shows_the_rate_and_the_time_left(tiny, capsys):
    assert after_three_steps(tiny, 2.0, capsys) == "step 2/300, 2 steps/s, 0:02:29 left\n"


def test_users_text_is_not_markup(tiny, capsys):
    Display(tiny).say("[bold]runs[/x] :cat:")
    assert capsys.readouterr().out == "[bold]runs[/x] :cat:\n"
