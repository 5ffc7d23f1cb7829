"""What `check` asks of the coordinator and of a site alike: a sound schema, and a table that fits it."""

from scfe_core.config.loading import load_config
from scfe_core.setup.check.config import is_set
from scfe_core.setup.check.findings import Findings
from scfe_sites.config import CoordinatorConfig, SiteConfig
from scfe_sites.data.schema import PublicSchema


def check_table(findings: Findings, config: CoordinatorConfig | SiteConfig) -> None:
    from scfe_sites.data.table_reader import read_rows, read_training_rows

    if not is_set(findings, "schema", config, "public_schema"):
        return
    with findings.catching("schema"):
        schema = load_config(config.public_schema, PublicSchema)
        findings.add("ok", "schema", f"{len(schema.columns)} columns, and the outcome `{schema.target}`")
        with findings.catching("data"):
            if isinstance(config, CoordinatorConfig):
                rows = config.held_out and read_rows(config.held_out, schema)
            else:
                rows = (
                    read_training_rows(config, schema) if is_set(findings, "data", config, "data") else None
                )
            if rows:
                findings.add("ok", "data", f"{len(rows):,} rows with an outcome")
