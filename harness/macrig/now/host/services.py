"""The services of one running host: its guests, stores and tools."""

from macrig.now.host.attempts import Attempts
from macrig.now.host.config import HostConfig
from macrig.now.host.control import ControlTools
from macrig.now.host.development.candidates import Candidates
from macrig.now.host.development.tool import DevelopmentTool
from macrig.now.host.files.downloads import Downloads
from macrig.now.host.files.uploads import Uploads
from macrig.now.host.guests import Guests
from macrig.now.host.machines import ProcessTools
from macrig.now.host.projects.store import ProjectStore
from macrig.now.host.projects.tool import ProjectsTool
from macrig.now.host.scene.tool import SceneTools
from macrig.now.host.store import Store
from macrig.now.host.traffic import Traffic


class Host:
    def __init__(self, store: Store, config: HostConfig, wire_port: int) -> None:
        projects, attempts, deadlines = ProjectStore(store), Attempts(store), config.deadlines
        self.wire_port = wire_port
        self.traffic = Traffic(config.root)
        self.guests = Guests(deadlines, self.traffic)
        self.processes = ProcessTools(self.guests, deadlines)
        self.projects = ProjectsTool(projects, attempts, self.guests)
        self.scene = SceneTools(store, self.guests, deadlines)
        self.development = DevelopmentTool(
            projects, Candidates(store), attempts, self.guests, self.scene.hurry
        )
        self.control = ControlTools(self.guests, self.processes, self.scene.hurry)
        self.uploads = Uploads(deadlines.upload)
        self.downloads = Downloads(config.root)
