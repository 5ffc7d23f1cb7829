# The config of scfe-alice sites. Relative paths start from this file's folder.
key: coordinator.key                # secret: it never leaves this machine
certificate: coordinator.card       # public: send it to your peers
state: state
timeout: 120                        # seconds of silence before a peer counts as lost
public_schema: schema.yaml
sites: sites                        # a folder with the card of each trusted site
min_sites: 2                        # a round needs this many answers

held_out:                           # rows to score on
  path: held-out.csv
  id: row

plan:
  epsilon: 8                        # each site's total for the run; without it, there is no differential privacy
  delta: 1.0e-05
  max_rules: 20
  seed: 0
