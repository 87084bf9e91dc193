import json
import shutil

import pytest

import rvsel
from rvsel import DataError, Forward, Model, Regions, RegionTests, UsageError
from rvsel.results.output import Output
from tests.support.study import METHODS, read_tables, write_traits

METHOD = RegionTests()
RESTART_WARNING = "Restarting from the beginning: the earlier run differs in"


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def raise_interrupt_on_contig_2(location, fraction_done):
    if location.startswith("2:"):
        raise KeyboardInterrupt


def resume_scan(study, prefix, **options):
    traits = rvsel.Traits(pheno=study.pheno, trait="y")
    return rvsel.scan(METHOD, rvsel.Genotypes(**study.genotypes), traits, rvsel.Run(out=prefix, resume=True), **options)


def test_run_writes_its_files_and_removes_stale_optional_tables(study, tmp_path):
    prefix = tmp_path / "new" / "directory" / "run.1"
    required = {"run.1.regions.tsv", "run.1.variants.tsv", "run.1.excluded.tsv.gz", "run.1.run.json", "run.1.store"}
    study.run_scan(METHODS["forward"], out=prefix, carriers=True)
    optional = {f"run.1.{name}.tsv" for name in ("paths", "carriers", "finemap", "signals", "priors")}
    assert read_files(prefix.parent).keys() == required | optional
    study.run_scan(METHOD, out=prefix)
    assert read_files(prefix.parent).keys() == required


def test_run_file_describes_the_run(study, tmp_path):
    study.run_scan(Forward(screen=0.01), ("b", "gaps"), out=tmp_path / "run")
    run = json.loads((tmp_path / "run.run.json").read_text(), parse_constant=pytest.fail)
    assert run["format_version"] == 3
    assert run["versions"]["rvsel"] == rvsel.__version__
    assert run["command"] == "forward"
    assert run["settings"]["method"]["screen"] == 0.01
    assert {file["path"] for file in run["inputs"]} >= {str(study.pheno), f"{study.genotypes['bfile']}.bed"}
    assert run["last_position"] == dict.fromkeys("123", 5_024_000)
    assert [(trait["type"], trait["cases"]) for trait in run["traits"]] == [
        ("binary", study.traits["b"].sum()),
        ("quantitative", None),
    ]


def test_invalid_input_leaves_earlier_results_unchanged(study, tmp_path):
    study.run_scan(METHOD, out=tmp_path / "run")
    original_files = read_files(tmp_path)
    for overrides in ({"trait": "absent"}, {"max_maf": 1e-5}):
        with pytest.raises(rvsel.RvselError):
            study.run_scan(METHOD, out=tmp_path / "run", **overrides)
        assert read_files(tmp_path) == original_files


def test_partial_store_is_kept_after_a_resume_with_invalid_options(study, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        resume_scan(study, tmp_path / "run", progress=raise_interrupt_on_contig_2)
    original_files = read_files(tmp_path)
    assert original_files.keys() == {"run.store.partial"}
    with pytest.raises(rvsel.RvselError):
        study.run_scan(METHOD, "absent", out=tmp_path / "run", resume=True)
    assert read_files(tmp_path) == original_files
    scanned_contigs = set()
    resumed = resume_scan(study, tmp_path / "run", progress=lambda location, _: scanned_contigs.add(location[0]))
    assert scanned_contigs <= {"2", "3"}
    assert resumed.regions == resume_scan(study, tmp_path / "uninterrupted").regions


def test_resuming_a_finished_run_does_no_work(study, tmp_path):
    resume_scan(study, tmp_path / "run")
    original_files = read_files(tmp_path)
    resume_scan(study, tmp_path / "run", progress=lambda location, _: pytest.fail(location))
    assert read_files(tmp_path) == original_files


def test_resume_restarts_after_a_changed_setting_or_file(study, tmp_path, caplog):
    study.run_scan(METHOD, out=tmp_path / "run")
    pheno = write_traits(tmp_path / "t.tsv", study.panel.samples, study.traits | {"y": study.traits["gaps"]})
    for overrides, setting in (({"model": Model(transform="none")}, "transform"), ({"pheno": pheno}, "pheno")):
        caplog.clear()
        resumed = study.run_scan(METHOD, out=tmp_path / "run", resume=True, **overrides)
        assert resumed.regions == study.run_scan(METHOD, **overrides).regions
        assert f"{RESTART_WARNING} the setting '{setting}'" in caplog.text
    write_traits(pheno, study.panel.samples, study.traits)
    resumed = study.run_scan(METHOD, out=tmp_path / "run", resume=True, pheno=pheno)
    assert resumed.regions == study.run_scan(METHOD).regions
    assert f"{RESTART_WARNING} the file {pheno}." in caplog.text


def test_resume_restarts_after_a_changed_version(study, tmp_path, caplog, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("rvsel.engine.provenance.__version__", "0.0.1")
        study.run_scan(METHOD, out=tmp_path / "run")
    resumed = study.run_scan(METHOD, out=tmp_path / "run", resume=True)
    assert resumed.run["versions"]["rvsel"] == rvsel.__version__
    assert f"{RESTART_WARNING} the version of rvsel (0.0.1)" in caplog.text


def test_input_file_is_never_replaced(study, tmp_path):
    genes = shutil.copy(study.genes, tmp_path / "run.regions.tsv")
    with pytest.raises(UsageError, match="would replace the input"):
        study.run_scan(METHOD, regions=Regions(regions=genes, regions_format="bed"), out=tmp_path / "run")
    assert read_files(tmp_path) == {"run.regions.tsv": study.genes.read_bytes()}


def test_second_job_with_the_same_prefix_is_rejected(study, tmp_path):
    with Output(str(tmp_path / "run")), pytest.raises(DataError, match="Another job is writing"):
        study.run_scan(METHOD, out=tmp_path / "run")


def test_results_stay_readable_after_their_prefix_is_reused(study, tmp_path):
    returned_results = study.run_scan(METHOD, out=tmp_path / "run")
    opened_results = rvsel.open_results(tmp_path / "run")
    original_tables = read_tables(tmp_path / "run")
    study.run_scan(METHOD, "gaps", out=tmp_path / "run")
    assert read_tables(tmp_path / "run") != original_tables
    assert set(returned_results.regions["trait"].to_pylist()) == {"y"}
    with pytest.raises(DataError, match="has been replaced"):
        _ = opened_results.regions


def test_unwritable_prefix_fails_before_any_input_is_read(study, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DataError, match=r"Cannot write .*Choose another --out"):
        study.run_scan(METHOD, "absent", out=tmp_path / "file" / "run")
