import pytest

from tests.sw.nir.classifiers import bar_counter, write, write_recordings


def test_the_classifier_s_figures_are_those_of_eval(tmp_path, segsnn):
    words = "bench", "classifier", "--data", tmp_path, "--count", 3
    assert segsnn(*words)["simulated"]["classifier"] == [{"skipped": "no data"}]

    data = write_recordings(tmp_path / "nmnist", train=4, test=4)
    (tmp_path / "nir").mkdir()
    graph, model = write(tmp_path / "nir/cnn_sinabs.nir", bar_counter()), tmp_path / "m"
    settings = "--time-steps", 32, "--reset", "subtract"
    segsnn("import-nir", graph, "--out", model, "--samples", data, *settings)
    scored, result = segsnn("eval", data, "--model", model), segsnn(*words)
    cores = {row["core"]: row for row in result["simulated"]["classifier"]}
    assert cores["full"]["recordings_per_s"] == pytest.approx(scored["core_recordings_per_second"])
    assert "no spike input" in cores["small"]["skipped"]
    timed = [row for row in result["timed"]["classifier_peers"] if row["runtime"] == "snnTorch"]
    assert [row["batch"] for row in timed if row["recordings_per_s"] > 0] == [1, 8]
