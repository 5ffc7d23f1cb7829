"""Sends a finished release to the sites, which can then explain their own rows offline."""

import logging

from scfe_core.errors import PeerError
from scfe_core.wire.tls import Contact
from scfe_sites.config import CoordinatorConfig
from scfe_sites.coordinator.site_sessions import Connector, in_background
from scfe_sites.messages import Delivery, Receipt, send_net
from scfe_sites.results.federated_model import Release
from scfe_sites.training.networks import STAGES

log = logging.getLogger(__name__)


def deliver(config: CoordinatorConfig, release: Release) -> dict[str, bool]:
    """Whether each trusted site has stored it."""
    connector = Connector(config)

    def send_to(site: Contact) -> bool:
        try:
            with connector.link_to(site, patience=0) as link:
                link.send(Delivery(schema_digest=release.schema.digest, summary=release.summary))
                for stage in STAGES:
                    send_net(link, stage, release.nets[stage])
                link.receive(Receipt)
        except PeerError as error:
            log.warning("not delivered: %s; try again with `scfe-alice sites deliver`", error.message)
            return False
        return True

    calls = {site.name: in_background(send_to, site) for site in connector.contacts}
    return {name: call.result() for name, call in calls.items()}
