from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_joint.governance.privacy_statement import describe_rule


def test_a_rule_is_described_with_all_that_limits_advice():
    rule = ColumnRule(change="any", min=0, max_change="20%", step=100, effect="raises", label="Income")
    assert describe_rule(rule) == "change: any, min: 0.0, effect: raises, step: 100.0, max_change: 20%"
    assert describe_rule(ColumnRule()) == "change: not declared"
