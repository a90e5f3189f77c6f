import ast
from pathlib import Path

import nbformat
from nbclient import NotebookClient

TOUR = Path(__file__).parents[1] / "examples" / "tour.ipynb"


def test_the_tour_runs_in_a_kernel_and_shows_its_results(tmp_path, monkeypatch):
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR":
        monkeypatch.setenv(name, str(tmp_path / name))
    notebook = nbformat.read(TOUR, 4)
    [training] = [cell for cell in notebook.cells if "replace=True," in cell.source]
    notebook.cells.append(nbformat.v4.new_code_cell(training.source))  # as when it is run again
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()

    def shown(words):
        cell = next(cell for cell in notebook.cells if words in cell.source and "outputs" in cell)
        return cell.outputs[-1]["data"]

    assert "image/svg+xml" in shown("neuroevo.train(")["text/html"]
    assert "1,000 unseen episodes" in shown("neuroevo.evaluate(")["text/html"]
    assert "image/gif" in shown("neuroevo.replay(")["text/html"]
    assert "finished" in shown("neuroevo.evolve(")["text/html"]
    assert "search=pgpe" in shown("neuroevo.report(")["text/html"]
    assert "finished" in shown("neuroevo.minimize(")["text/html"]
    assert ast.literal_eval(shown("neuroevo.export(")["text/plain"])[0] > 0
