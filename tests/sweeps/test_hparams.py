from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.context import RequestContext
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.api_pb2 import GetExperimentRequest
from tensorboard.plugins.hparams.backend_context import Context
from tensorboard.plugins.hparams.get_experiment import Handler

from tests.sweeps.helpers import sweep_darts


def test_the_hparams_tab_opens_on_what_was_swept(tmp_path):
    sweep_darts(tmp_path, "search=ga,pgpe", "seed=0,1", "stop.generations=1")
    runs = EventMultiplexer().AddRunsFromDirectory(str(tmp_path)).Reload()
    board = Context(TBContext(data_provider=MultiplexerDataProvider(runs, str(tmp_path))))
    request = GetExperimentRequest(include_metrics=True)
    experiment = Handler(RequestContext(), board, "", request).run()
    columns = [info.name for info in experiment.hparam_infos]
    assert {"search.name", "seed"} <= set(columns[:5])  # the tab shows five at first
    assert {"search.mutation_rate", "search.sigma"} <= set(columns)
    scores = [info.name.tag for info in experiment.metric_infos]
    assert {"fitness/test", "fitness/validation"} <= set(scores[:5])
