"""Tests of how config files are read and merged, and of the messages for their mistakes."""

import codecs
import re

import pytest

from macso.config.datasets import Dataset
from macso.config.layers import stack
from macso.config.merge import Config
from macso.launch.start import Launch
from macso.runs.spec import Recipe
from macso.study.plan import Plan
from macso.study.progress import Progress
from macso.system.errors import UserError


def keys(plan):
    """Return the folders of each experiment's search runs, which show the runs' names."""
    return {
        experiment.label: [run.folder for runs in experiment.search for run in runs]
        for experiment in plan.experiments
    }


def penalty(**settings):
    return {"methods": {"mine": {"penalty": settings}}}


MISTAKES = {
    "methods.mine.penalty: unknown setting 'bta'. Did you mean 'beta'?": penalty(bta=1),
    "methods.mine.penalty.beta: should be greater than or equal to 0, not -1": penalty(
        beta=[1, -1]
    ),
    "methods.mine.penalty.beta: should be a valid number": penalty(beta="0,5"),
    "methods.mine.penalty.beta: expected a number, not true": penalty(beta=True),
    "methods.mine.penalty.beta: should be a finite number": penalty(beta=float("inf")),
    "methods.mine.penalty: a grid must have from 1 to 10,000 points, not 0": penalty(beta=[]),
    "methods.mine.penalty: smoothing has no effect without": penalty(smoothing=0.05),
    "methods.mine.penalty: 'focal' is a loss, not a penalty": penalty(name="focal"),
    "methods.mine.penalty: found no module 'gone'": penalty(name="gone:Loss"),
    "studies.tiny.methods: unknown method 'NLL'. Did you mean 'nll'?": {
        "tiny": {"methods": ["NLL"]}
    },
    "studies.tiny.datasets: unknown data set 'cifar'": {"tiny": {"datasets": "cifar"}},
    "studies.tiny.seeds: should be greater than or equal to 1": {"tiny": {"seeds": 0}},
    "studies.tiny: has 2,000,000 runs; the limit is 100,000": {"tiny": {"seeds": 10**6}},
    "studies.tiny.sweep: unknown setting 'batch'": {"tiny": {"sweep": {"batch": [8]}}},
    "studies.tiny.sweep: none of the study's methods has": {"tiny": {"sweep": {"loss.x": [8]}}},
    "studies.tiny.sweep.epochs: should be greater": {"tiny": {"sweep": {"epochs": [0]}}},
    "studies.tiny.grids: unknown grid 'focal.gama'": {"tiny": {"grids": {"focal.gama": [1]}}},
    "studies.tiny.grids: no method here has a list": {"tiny": {"grids": {"macso.beta": [1, 5]}}},
    "figures.errors: the kind 'errors' cannot": {
        "figures": {"errors": {"kind": "errors", "split": "val"}}
    },
    "studies.tiny.sweep: the recipe of weight-decay would undo it": {
        "tiny": {"methods": ["weight-decay"], "sweep": {"weight_decay": [0, 1e-3]}}
    },
    "studies.top.include: includes tiny in two ways": {
        "study": "top",
        "studies": {
            "top": {"include": ["a", "b"]},
            "a": {"include": ["tiny"], "seeds": 2},
            "b": {"include": ["tiny"], "seeds": 3},
        },
    },
    "tables.cost.methods: unknown method 'nl'": {"tables": {"cost": {"methods": ["nl"]}}},
    "datasets.toy.source: /": {"toy": {"source": "~nobody-here/toy.npz"}},
    "datasets.toy.channels: should be 1 or 3": {"toy": {"channels": [1, 3]}},
    "datasets.toy.source: macso would write into it": {"toy": {"source": "."}},
    "studies.tiny.baseline: unknown method 'fl'": {"tiny": {"baseline": "fl"}},
    "studies.tiny.include: 'tiny' includes itself": {"tiny": {"include": ["tiny"]}},
    "datasets.toy: the milestone 5 lies beyond the 2 epochs": {"toy": {"milestones": [5]}},
    "datasets.toy: momentum does not apply": {"toy": {"optimizer": "adam", "momentum": 0.5}},
    "datasets.toy: milestones and decay do not": {"toy": {"schedule": "cosine", "milestones": 1}},
    "datasets.toy: glove_source applies to": {"toy": {"glove_source": "toy.npz"}},
    "tables.cost: metrics do not apply": {"tables": {"cost": {"metrics": "ece"}}},
    "studies.tiny.margins: margins are fractions": {"tiny": {"margins": {"ece": 0.5}}},
    "methods.mine: has the same title as nll": {"methods": {"mine": {"title": "Cross-entropy"}}},
    "datasets.toy: needs a `source`": {"toy": {"source": None}},
    "datasets.toy.model: unknown model 'resnet9'": {"toy": {"model": "resnet9"}},
    "datasets.toy.base: unknown data set 'cifar1'": {"toy": {"base": "cifar1"}},
    "datasets.toy.source: ": {"toy": {"source": "gone.npz"}},
    "datasets.toy.source: found no cifar-10": {"toy": {"base": "cifar10", "source": "."}},
    "unknown setting 'result_dir'. Did you mean 'results_dir'?": {"result_dir": "out"},
    "results_dir: Snakemake reads braces": {"results_dir": "{out}"},
    "study: unknown study 'tny'. Did you mean 'tiny'?": {"study": "tny"},
    "study: say which study to run": {"studies": {"other": {"include": ["tiny"]}}},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_names_its_file_place_and_cause(project, message):
    with pytest.raises(UserError, match=f"^mine.yaml: {re.escape(message)}"):
        Launch(project.configure(**MISTAKES[message]).layers())


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"study: demo\nreuse: true\nstudy: paper", "line 3: duplicate key 'study' .see line 1"),
        (b"studies:\n\tx: 1", "line 2: .* not tabs"),
        (b"study: !!python/object/apply:os.getpid []", "line 1: not valid YAML"),
        (b"# caf\xe9\nstudy: demo", "not UTF-8"),
        (b"", "found none"),
        (b"methods: {mine: {loss: focal}}", "say which study to run"),
        (BOMB.encode(), "more than 200,000 values"),
        (b"#" * 1_000_001, "at most 1,000,000 bytes"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(project, content, cause):
    project.file.write_bytes(content)
    with pytest.raises(UserError, match=f"^mine.yaml: .*{cause}"):
        project.plan()


def test_a_file_as_windows_saves_it_means_the_same(project):
    before, text = keys(project.plan()), project.file.read_text().replace("\n", "\r\n")
    for content in (codecs.BOM_UTF8 + text.encode(), text.encode("utf-16")):
        project.file.write_bytes(content)
        assert keys(project.plan()) == before


def test_a_title_is_not_inherited_by_another_method(project):
    methods = {"copy": {"base": "fl"}, "ls": {"loss": "brier"}}
    plan = project.configure({"methods": ["fl", *methods]}, methods=methods).plan()
    assert [plan.title_of(method) for method in plan.methods] == ["Focal loss", "copy", "ls"]


def test_a_data_set_has_every_setting_of_the_recipe_with_its_default():
    assert Dataset(format="cifar10").recipe() == Recipe(milestones=(15, 22))


def test_numbers_are_decimal(project):
    text = project.file.read_text()
    for typed, seeds in (("010", 10), ("09", 9), ("1_0", 10)):
        project.file.write_text(text.replace("seeds: 1", f"seeds: {typed}"))
        assert project.plan().study.seeds == seeds
    project.file.write_text(text.replace("epochs: 2", "resources: {runtime: 4:00:00}"))
    with pytest.raises(UserError, match="runtime: should be a valid integer"):
        project.plan()


def test_layers_of_diamonds_plan(project):
    studies = {f"{side}0": {"include": "tiny"} for side in "ab"}
    for layer in range(1, 41):
        studies |= {
            f"{side}{layer}": {"include": [f"a{layer - 1}", f"b{layer - 1}"]} for side in "ab"
        }
    assert len(project.configure(studies=studies, study="a40").plan().experiments) == 2


def test_a_run_is_named_by_values_and_not_by_their_spelling(project):
    before = keys(project.configure(toy={"lr": 0.0001}).plan())
    text = project.file.read_text().replace("0.0001", "1e-4").replace("beta: 1", "beta: [1.0]")
    project.file.write_text(text.replace("loss: focal", "loss: {name: focal, gamma: 1}"))
    assert keys(project.plan()) == before
    project.configure(toy={"lr": 1e-4, "resources": {"threads": 4}}, device="cpu", compile=True)
    assert keys(project.plan()) == before
    options = {"datasets": {"toy": {"lr": "1e-4"}}}
    project.configure()
    assert keys(Plan(Config(stack("mine.yaml", [], options)))) == before
    assert keys(project.configure(toy={"lr": 1e-4, "precision": "bfloat16"}).plan()) != before


@pytest.mark.parametrize("name", ["cifar10", "short"])
def test_inherited_milestones_scale_with_epochs(project, name):
    project.configure(datasets={name: {"base": "cifar10", "epochs": 20, "optimizer": "adam"}})
    datasets = project.plan().config.datasets
    assert (datasets[name].recipe().milestones, datasets[name].recipe().lr) == ((10, 15), 1e-3)
    assert datasets["cifar100"].recipe().milestones == (100, 150)


def test_a_sweep_reports_every_value_and_leaves_the_baseline_alone(project):
    plain = keys(project.plan())
    swept = keys(project.configure({"sweep": {"penalty.alpha_max": [0.2, 0.8]}}).plan())
    assert list(swept) == ["nll", "mine (penalty.alpha_max 0.2)", "mine (penalty.alpha_max 0.8)"]
    assert swept["mine (penalty.alpha_max 0.8)"] == plain["mine"]


def test_a_sweeps_settings_leave_each_other_alone(project):
    sweep = {"lr": [0.01], "optimizer": ["adam"], "milestones": [[6]], "epochs": [10]}
    for experiment in project.configure({"sweep": sweep}).plan().experiments:
        recipe = experiment.candidates[0].first.spec.recipe
        assert (recipe.lr, recipe.optimizer, recipe.milestones) == (0.01, "adam", (6,))


def test_a_lone_milestone_scales_too(project):
    longer = {"longer": {"base": "toy", "epochs": 6}}
    plan = project.configure(toy={"milestones": 1}, datasets=longer).plan()
    assert plan.config.datasets["longer"].milestones == (3,)


@pytest.mark.parametrize(("outer", "expected"), [(None, "scaled-nll"), ("nll", "nll")])
def test_an_included_study_selects_in_its_own_way_unless_told(project, outer, expected):
    top = {"top": {"include": ["tiny"], "select": outer}}
    plan = project.configure({"select": "scaled-nll"}, studies=top, study="top").plan()
    assert plan.criteria == [expected]


def test_a_part_keeps_its_settings_until_its_name_changes(project):
    methods = {"same": {"base": "fl", "loss": "focal"}, "other": {"base": "fl", "loss": "soft"}}
    sweep = {"model": ["mlp", "cnn"], "model.width": [3]}
    experiments = (
        project.configure({"methods": [*methods], "sweep": sweep}, methods=methods)
        .plan()
        .experiments
    )
    assert [len(experiment.candidates) for experiment in experiments] == [3, 3, 1, 1]
    assert experiments[1].candidates[0].first.spec.model.settings == {"width": 3}


def test_the_resolved_config_plans_the_same_runs(project):
    project.configure({"sweep": {"batch_size": [8, 16]}}).run()
    resolved = Plan(Config(stack("results/tiny/config.yaml", [], {})))
    assert keys(resolved) == keys(project.plan())


def test_the_papers_grids_and_what_its_ablations_share(project):
    plan = Plan(Config(stack("paper", [], {})))
    cifar = {
        experiment.label: experiment
        for experiment in plan.experiments
        if experiment.dataset == "cifar10"
    }
    grids = {"nll": 1, "ls": 2, "fl": 3, "mmce": 2, "fl+mdca": 18, "nll+mbls": 7, "fl+macso": 18}
    assert {name: len(cifar[name].candidates) for name in grids} == grids
    main = {run.folder for runs in cifar["fl+macso"].search for run in runs}
    for title in ("macso-corr", "macso-batch (batch_size 128)", "macso-beta (penalty.beta 5)"):
        assert {run.folder for runs in cifar[title].search for run in runs} <= main
    assert {
        experiment.seeds for experiment in plan.experiments if experiment.dataset == "tiny-imagenet"
    } == {5}


@pytest.mark.heavy
def test_every_study_of_the_catalogue_plans(project):
    left = {
        name: len(Progress(Plan(Config(stack(name, [], {})))).left)
        for name in project.plan().config.studies
        if name != "tiny"
    }
    assert min(left.values()) > 0 and left["paper-fast"] < left["paper"] / 2


@pytest.mark.parametrize("key", ["recipe.weight_decay", "mixup.alpha"])
def test_a_grid_that_matches_nothing_is_a_mistake_unless_it_is_inherited(project, key):
    grids = {"grids": {key: [0, 1e-3]}}
    with pytest.raises(UserError, match=f"tiny.grids: no method here has a list for {key}"):
        project.configure(grids).plan()
    with pytest.raises(UserError, match="outer.grids: no method here"):
        project.configure(study="outer", studies={"outer": {"include": "tiny", **grids}}).plan()
    plan = project.configure({"base": "demo", "methods": ["nll", "fl"]}).plan()
    assert list(plan.resolved()["studies"]["tiny"]["grids"]) == ["focal.gamma"]


def test_null_stands_for_none_of_a_list_or_a_mapping(project):
    sets = {
        "a": {"base": "fashion-quick", "ood": None, "shifts": None, "averaged_corruptions": None},
        "b": {"base": "fashion-quick", "ood": {"cifar10": None}},
    }
    plan = project.configure({"datasets": ["a", "b"], "sweep": None}, datasets=sets).plan()
    assert [experiment.shifts for experiment in plan.experiments] == [()] * 4
