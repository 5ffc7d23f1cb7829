import pytest

from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.errors import InputError

NODE = """\
key: alice.key
certificate: alice.card
state: state
peers:
  bob: {certificate: bob.card, address: "localhost:7001"}
  helper: {certificate: helper.card}
"""


def load(folder, rest="", data=""):
    path = folder / "alice.yaml"
    path.write_text(f"{NODE}data:\n  path: alice.csv\n  id: id\n  target: y\n  {data}\n{rest}", "utf-8")
    return load_config(path, AliceConfig)


def test_paths_follow_the_file_and_defaults_are_the_safe_ones(tmp_path):
    config = load(tmp_path, "columns:\nstudy: ~\n")
    assert config.data.path == tmp_path.resolve() / "alice.csv"
    assert (config.study.protection, config.reveal, config.columns) == ("sealed", "direction", {})


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    config, path = load(tmp_path), tmp_path / "alice.yaml"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_config(path, AliceConfig) == config


def test_names_and_labels_stay_as_typed(tmp_path):
    config = load(tmp_path, "columns:\n  2020: {allowed: [no, 007, 1.10, null]}\n")
    assert config.columns["2020"].allowed == ("no", "007", "1.10", "null")


def test_bounds_are_numbers_or_dates(tmp_path):
    rules = load(tmp_path, "columns:\n  a: {min: 9, max: 1e3}\n  b: {min: 2024-01-31}\n").columns
    assert (rules["a"].min, rules["a"].max, rules["b"].min) == (9, 1000, "2024-01-31")


def test_rules_may_be_shared_by_an_anchor(tmp_path):
    rules = load(tmp_path, "columns:\n  a: &x {change: never, weight: 2}\n  b: {<<: *x, weight: 3}\n").columns
    assert (rules["b"].change, rules["b"].weight) == ("never", 3)


def test_a_quoted_merge_key_names_a_column(tmp_path):
    rules = load(tmp_path, 'columns:\n  "<<": {change: never}\n  <<: {a: {weight: 2}}\n').columns
    assert (rules["<<"].change, rules["a"].weight) == ("never", 2)


@pytest.mark.parametrize("typed", ["tab", r"\t", r'"\t"'])
def test_a_tab_may_be_typed_in_any_usual_way(tmp_path, typed):
    assert load(tmp_path, data=f"separator: {typed}").data.separator == "\t"


def test_a_mistyped_release_is_one_fault_that_lists_the_choices(tmp_path):
    (path := tmp_path / "bob.yaml").write_text("policy: {release: decisions}")
    with pytest.raises(InputError, match=r"policy\.release: should be decision, reasons or") as fault:
        load_config(path, BobConfig)
    assert str(fault.value).count("policy.release") == 1


def test_a_flood_of_faults_is_cut_short(tmp_path):
    with pytest.raises(InputError, match=r"and 100 more$"):
        load(tmp_path, "".join(f"key{number}: x\n" for number in range(600)))


def test_all_faults_are_reported_together(tmp_path):
    with pytest.raises(InputError) as caught:
        load(tmp_path, "reveal: all\ncolumns:\n  age: {chnage: never}\nstudy: {seed: -1}\n")
    faults = caught.value.message.splitlines()[1:]
    assert [fault.split(":")[0] for fault in faults] == [
        "  - columns.age.chnage",
        "  - reveal",
        "  - study.seed",
    ]
    assert faults[0].endswith("did you mean `change`?")


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("{change:never}", "line 13: `change:never` has no value"),
        ("{max: 1,500}", "line 13: `500` has no value"),
        ("{change: never}\n  a: {weight: 2}", "line 14: the key `a` is given twice"),
        ("never", "should hold keys and values"),
        ("{min: 10, max: 9}", "min is above max"),
        ("{min: 2024-02-01, max: 2024-01-31}", "min is above max"),
        ("{min: 01/02/2024}", "a date such as"),
        ("{max: nan}", "a number such as"),
        ("{allowed: basic}", "should be a list"),
    ],
)
def test_a_mistyped_constraint_is_never_dropped(tmp_path, rule, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, f"columns:\n  a: {rule}\n")


@pytest.mark.parametrize(
    "setting",
    [
        "encoding: klingon",
        "encoding: hex",
        "separator: ';;'",
        "date_format: dd/mm/yyyy",
        "date_format: '%d %d'",
    ],
)
def test_a_file_setting_that_cannot_work_is_refused(tmp_path, setting):
    with pytest.raises(InputError, match=rf"data\.{setting.split(':')[0]}: should be"):
        load(tmp_path, data=setting)


NESTED = "[&a0 [x, x], " + ", ".join(f"&a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 18)) + "]"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is not a config"),
        (b"id,age\n1,2\n", "is not a config"),
        (b"data:\n\tpath: x\n", "line 2: not valid YAML.*indent with spaces"),
        (b'key: "C:\\users\\me"\n', "line 1: not valid YAML.*backslash"),
        ("key: é".encode("utf-16"), "not UTF-8"),
        ("key:\N{NO-BREAK SPACE}a\nstate: b".encode(), "line 2.*no-break spaces"),
        (b"a: &a [*a]", "not valid YAML"),
        (ALIASES.encode(), "too large"),
        (b"#" * (1 << 21), "too large.*1 MiB"),
        (f"? {NESTED}\n: x".encode(), "line 1: a key should be text"),
        (b"? " + b"k" * 1001 + b"\n: x", "at most 1,000 characters"),
        (b"a: &a " + b"x" * 100_000 + b"\nb: [" + b"*a, " * 20 + b"]", "too large"),
    ],
    ids=[
        "empty",
        "table",
        "tab",
        "backslash",
        "utf-16",
        "pasted",
        "cycle",
        "aliases",
        "huge",
        "nested key",
        "long key",
        "long alias",
    ],
)
def test_a_file_that_is_no_config_is_refused(tmp_path, content, cause):
    (tmp_path / "alice.yaml").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_config(tmp_path / "alice.yaml", AliceConfig)
