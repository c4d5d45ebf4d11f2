from dataclasses import replace

from jaxssl.config.files import find_config, load_config
from jaxssl.train.display import Display


def test_a_run_of_weeks_on_a_cpu_is_told_what_to_run_instead(capsys):
    experiment = load_config(find_config("cifar_etgan"))
    Display(experiment).advise(step=1, rate=0.1)
    text = capsys.readouterr().out
    assert "about 23 days" in text
    assert "--steps 720 --batch.labelled 16 --batch.unlabelled 32 --batch.generated 25" in text
    Display(replace(experiment, steps=500)).advise(step=1, rate=0.1)
    assert not capsys.readouterr().out


def test_progress_shows_the_rate_and_the_time_left(tiny, capsys):
    Display(tiny).update(step=50, rate=2.0)
    assert capsys.readouterr().out == "step 50/300, 2 steps/s, 0:02:05 left\n"


def test_users_text_is_not_markup(tiny, capsys):
    Display(tiny).say("[bold]runs[/x] :cat:")
    assert capsys.readouterr().out == "[bold]runs[/x] :cat:\n"
