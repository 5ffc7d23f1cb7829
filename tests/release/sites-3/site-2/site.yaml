# The config of scfe-bob site. Relative paths start from this file's folder.
# A running node keeps the config that it started with: restart it after a change.
key: site.key                       # secret: it never leaves this machine
certificate: site.card              # public: send it to your peers
state: state                        # holds the ledger: keep it for as long as you keep the data
listen: "127.0.0.1:41007"
timeout: 120                        # seconds of silence before a peer counts as lost
coordinator: coordinator.card
public_schema: schema.yaml

data:
  path: data.csv
  id: row

policy:
  max_epsilon: 8.0                  # for all runs together
  delta: 1.0e-05
  allow_non_private: false          # whether a run without an epsilon is accepted
