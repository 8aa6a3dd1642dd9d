import pytest

from scalebridge.configs.base import StudyError
from scalebridge.configs.concrete import ConcreteStudy
from scalebridge.configs.learning import Training
from scalebridge.configs.loading import load_settings, presets, settings_text
from scalebridge.pipelines.kinds import load_study


def test_the_concrete_preset_spells_out_the_defaults():
    assert load_study("concrete") == ConcreteStudy()


@pytest.mark.parametrize("name", presets())
def test_a_resolved_study_reads_back_unchanged(name, tmp_path):
    study = load_study(name)
    (tmp_path / "study.yaml").write_text(settings_text(study.settings()))
    assert load_study(tmp_path / "study.yaml").identity() == study.identity()
    assert load_study(tmp_path / "study.yaml") == study


@pytest.mark.parametrize(
    "content",
    [
        b"inclusions: [5, 10]\nbar_modulus:\n  matrix: 20000\nsolver: scipy\n",
        b"\xef\xbb\xbf# title\r\n\r\nInclusions: 5, 10\r\nBar_Modulus: {Matrix: 2e4}\r\nsolver: SciPy\r\n",
        "inclusions: 5;10\nbar_modulus.matrix: '20000'\nsolver: scipy\nprior:\n".encode("utf-16"),
        b'{"inclusions": [5, 10], "bar_modulus": {"matrix": 20000.0}, "solver": "scipy"}',
    ],
)
def test_files_as_people_type_them(content, tmp_path):
    (tmp_path / "s.yaml").write_bytes(content)
    assert load_study(tmp_path / "s.yaml") == load_study(
        "concrete", ["inclusions=5,10", "bar_modulus.matrix=2e4", "solver=scipy"]
    )


def test_overrides_merge_into_sections():
    study = load_study(
        "concrete-verification", ["prior.K.mean=7", "loads.twist=[[0,1,0],[1,0,0],[0,0,0]]", "inclusions=3"]
    )
    assert (study.prior.K.mean, study.prior.K.std, study.inclusions) == (7, 157.73, [3])
    assert list(study.loads) == ["hydrostatic", "shear", "twist"]
    assert study.loads["twist"] == [0, 0, 0, 0, 0, 1]


def test_overriding_the_kind_of_specimen_drops_the_presets_own():
    study = load_study("concrete-anisotropic", ["inclusions=25"])
    assert (study.inclusions, study.grading) == ([25], None)
    assert load_study("concrete-verification", ["grading.smallest=8"]).grading.smallest == 8


def test_only_what_the_solves_depend_on_is_part_of_the_identity():
    identity = load_study("concrete").identity()
    assert (
        load_study("concrete", {"realisations": 7, "workers": 3, "prior.G.std": 1, "noise": 0.1}).identity() == identity
    )
    assert load_study("concrete", {"seed": 1}).identity() != identity


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("realizations=5", "did you mean 'realisations'"),
        ("bar_modulus.matrx=5", "did you mean 'bar_modulus.matrix'"),
        ("matrix=5", "did you mean 'bar_modulus.matrix'"),
        ("bar_modulus.matrix=-5", "bar_modulus.matrix should be greater than 0, not -5"),
        ("bar_modulus.matrix=.nan", "bar_modulus.matrix"),
        ("bar_modulus=5", "bar_modulus should be a section"),
        ("bar_modulus.inclusion=1e12", "differ by a factor"),
        ("inclusions=[]", "inclusions"),
        ("inclusions=[5,5]", "only once"),
        ("solver=fast", "'auto', 'petsc' or 'scipy'"),
        ("loads.shear=[0,0,0]", "loads.shear"),
        ("loads.shear=[[0,1,0],[0,0,0],[0,0,0]]", "symmetric"),
        ("seed.x=1", "no part"),
        ("seed", "KEY=VALUE"),
        ("seed=[1", "not valid YAML"),
    ],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(StudyError, match=message):
        load_study("concrete", [override])


@pytest.mark.parametrize(
    ("content", "message"),
    [("seed: 1\nseed: 2", "line 2.*duplicate"), ("", "no `key: value`"), ("a: !!python/name:os.system", "not valid")],
)
def test_a_bad_file_is_named(content, message, tmp_path):
    (tmp_path / "s.yaml").write_text(content)
    with pytest.raises(StudyError, match=message):
        load_study(tmp_path / "s.yaml")


ROD = {"fine": "rod:fine", "coarse": "rod:coarse", "measurements": ["a"], "prior.E": {"mean": 1, "std": 1}}


@pytest.mark.parametrize(
    ("study", "overrides", "key"),
    [
        ("fe2-graded", {"noise": 0.1}, "noise"),
        ("fe2-graded", {"precision": 0.1}, "precision"),
        ("fe2-graded", {"realisations": 5}, "realisations"),
        (ROD, {"lattice.bars": 2000}, "lattice"),
        (ROD, {"strain": 0.1}, "strain"),
        (ROD, {"coarse.timeout": 60}, "coarse.timeout"),
        (ROD | {"Inclusions": 5}, {}, "inclusions"),
        ({"fine": "rod:fine"}, {"solver": "scipy"}, "solver"),
        ({"fine": "rod:fine"}, {"measurements": ["a"]}, "measurements"),
        ("porous", {"image": "scan.tif", "obstacles.count": 3}, "obstacles"),
        ("porous", {"image": "scan.tif", "size": 32}, "size"),
        ("porous", {"surrogate.tolerance": 0.1, "tolerance": 1e-9}, "tolerance"),
        ("concrete", {"image": "scan.tif", "fraction": 0.3}, "fraction"),
        ("concrete", {"image.path": "scan.tif", "image.phases": {0: 1}, "bar_modulus.matrix": 5}, "bar_modulus"),
        ("concrete", {"most_realisations": 5}, "most_realisations"),
        ("concrete", {"substeps": 5}, "substeps"),
    ],
)
def test_a_key_that_a_study_does_not_use_is_refused(study, overrides, key):
    with pytest.raises(StudyError, match=f"does not use `{key}`"):
        load_study(study, overrides)


@pytest.mark.parametrize(
    ("model", "key"), [("potentials", "direction"), ("potentials", "dropout"), ("fno-dft", "dropout")]
)
def test_an_option_that_a_network_lacks_is_refused(model, key):
    assert load_settings(Training, {"model": "uresnet", key: 0}).network_options()[key] == 0
    with pytest.raises(StudyError, match=f"does not use `{key}`"):
        load_settings(Training, {"model": model, key: 0})


def test_a_presets_keys_that_an_override_leaves_unused_are_dropped(tmp_path):
    assert "fraction" not in settings_text(load_study("concrete-anisotropic", {"image": "scan.tif"}).settings())
    assert "lattice" not in settings_text(load_study("concrete", {"fine": "rod:fine"}).settings())
    (tmp_path / "edited.yaml").write_text(presets()["porous"].replace("# image", "image"))
    assert "size" not in settings_text(load_study(tmp_path / "edited.yaml").settings())


def test_a_misspelt_preset_is_suggested():
    with pytest.raises(StudyError, match=r"did you mean concrete\?"):
        load_study("concret")


def test_no_break_spaces_from_a_web_page_are_spaces(tmp_path):
    text = "kind: concrete\ninclusions: [5, 10]\nbar_modulus:\n  matrix: 20000\n"
    (tmp_path / "study.yaml").write_text(text.replace(" ", "\xa0"), "utf-8")
    assert load_study(tmp_path / "study.yaml") == load_study(
        "concrete", ["inclusions=[5,10]", "bar_modulus.matrix=20000"]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"bar_modulus:\n\tmatrix: 20000\n", "line 2 .* indent with spaces"),
        (b"```yaml\nrealisations: 20\n```\n", "line 1 .* backticks"),
        ("# Prüfkörper\nrealisations: 20\n".encode("cp1252"), "save it as UTF-8"),
        (b'image: "C:\\scans\\core.tif"\n', "single quotes"),
        (b"kind:\n", "kind: '' is not one of"),
    ],
)
def test_a_slip_in_the_yaml_is_answered_with_its_remedy(content, message, tmp_path):
    (tmp_path / "study.yaml").write_bytes(content)
    with pytest.raises(StudyError, match=message):
        load_study(tmp_path / "study.yaml")
