"""The commands. Each is named after its function, whose docstring is its help and ends with its example."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import rvsel
from rvsel import (
    Ccrs,
    Export,
    Filters,
    Forward,
    Genotypes,
    Model,
    Pset,
    Regions,
    RegionTests,
    Report,
    Run,
    Scores,
    Simulation,
    Traits,
)
from rvsel.cli.console import console
from rvsel.cli.method_options import MethodOptions
from rvsel.cli.options import SettingsCommand, build_settings, make_value_option
from rvsel.settings.kinship import Kinship
from rvsel.settings.methods import MethodSettings
from rvsel.settings.option import Settings, get_option_flag, require_valid_usage
from rvsel.settings.run import THREADS_HELP
from rvsel.settings.scores import EXPORT_SUFFIX, META_ANALYSIS_OPTIONS

CommandDecorator = Callable[[Callable[..., None]], SettingsCommand]

_INPUT_SETTINGS = (Genotypes, Traits, Regions, Filters)
_GENOTYPE_FILE_OPTIONS = ("vcf", "bfile", "pfile", "bgen")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(rvsel.__version__, prog_name="rvsel")
def cli() -> None:
    """Find which rare variants in a gene cause its association, and whether each raises or lowers the trait.

    \b
    Example:
      rvsel forward --vcf cohort.vcf.gz --pheno traits.tsv --regions genes.bed --out run
      rvsel report run
    """


def _register_command(*settings_classes: type[Settings], params: Sequence[click.Parameter] = ()) -> CommandDecorator:
    """Return a decorator that adds a command to `cli`, with the options of `settings_classes`, `params` and --quiet."""

    def register_callback(callback: Callable[..., None]) -> SettingsCommand:
        quiet_option = click.Option(
            ["--quiet", "-q"],
            is_flag=True,
            expose_value=False,
            callback=lambda ctx, param, is_quiet: console.attach_to_logger(is_quiet),
            help="Print only warnings and errors.",
        )
        command = SettingsCommand(
            callback,
            settings_classes,
            extra_params=[*params, quiet_option],
            no_args_is_help=bool(settings_classes or params),
        )
        cli.add_command(command)
        return command

    return register_callback


def _register_scan_command(method_class: type[MethodSettings]) -> CommandDecorator:
    return _register_command(*_INPUT_SETTINGS, Scores, method_class, Model, Run)


def _build_common_settings(option_values: dict[str, Any]) -> list[Any]:
    """Return the settings that every method takes, in the order of the parameters of `rvsel.scan`."""
    source_class: type[Settings] = Genotypes
    if option_values.get("scores") or option_values.get("trait_map"):
        source_class = Scores
        for setting in fields(Genotypes):
            require_valid_usage(
                option_values[setting.name] in (None, (), False),
                f"--scores replaces the genotypes. Give {get_option_flag(setting)} to 'rvsel export' instead.",
            )
    settings_classes = (source_class, Traits, Regions, Filters, Model, Run)
    return [build_settings(settings_class, option_values) for settings_class in settings_classes]


def _run_scan(method_class: type[MethodSettings], option_values: dict[str, Any]) -> None:
    output_prefix = option_values["out"]
    if option_values["carriers"] or option_values.get("paths"):
        require_valid_usage(output_prefix, "--carriers and --paths need --out.")
    if option_values["carriers"]:
        require_valid_usage(method_class is not RegionTests, "--carriers needs a selection. Use 'rvsel forward'.")
    method = build_settings(method_class, option_values)
    common_settings = _build_common_settings(option_values)
    if option_values["chunk"] and not output_prefix:
        console.print_line("Warning: without --out, this chunk is not stored and cannot be merged.")
    results = rvsel.scan(method, *common_settings, progress=console.draw_progress)
    if output_prefix is None:
        _print_regions_table(results)


def _is_export(prefix: str) -> bool:
    has_only_export = Path(prefix + EXPORT_SUFFIX).exists() and not Path(f"{prefix}.store").exists()
    return prefix.endswith(EXPORT_SUFFIX) or has_only_export


def _print_regions_table(results: "rvsel.Results") -> None:
    results.write_tables({"regions": sys.stdout.buffer})
    sys.stdout.flush()


@_register_scan_command(Forward)
def forward(**option_values: Any) -> None:
    """Screen the regions, fine-map their loci, and select risk and protective variants.

    rvsel forward --vcf cohort.vcf.gz --pheno traits.tsv --regions genes.bed --out run
    """
    _run_scan(Forward, option_values)


@_register_scan_command(Ccrs)
def ccrs(**option_values: Any) -> None:
    """Screen the regions, then select variants by CCRS.

    CCRS is a bridge regression on sparse principal components of the genotypes.

    rvsel ccrs --bfile cohort --pheno traits.tsv --window 50 --step 25 --out run
    """
    _run_scan(Ccrs, option_values)


@_register_scan_command(Pset)
def pset(**option_values: Any) -> None:
    """Screen the regions, then search subsets of their variants.

    rvsel pset --vcf cohort.vcf.gz --pheno traits.tsv --regions genes.bed --combine asum --search exhaustive
    """
    _run_scan(Pset, option_values)


@_register_scan_command(RegionTests)
def test(**option_values: Any) -> None:
    """Test regions for association, without selecting variants.

    rvsel test --pfile cohort --pheno traits.tsv --regions genes.gtf.gz --tests skat,burden,skato
    """
    _run_scan(RegionTests, option_values)


@_register_command(*_INPUT_SETTINGS, Export, Model, Run)
def export(**option_values: Any) -> None:
    """Write a cohort's score statistics to PREFIX.scores.zip, for a meta-analysis with --scores.

    rvsel export --pfile cohort --pheno traits.tsv --all-traits --regions genes.bed --min-cell 5 --out site_a
    """
    settings = build_settings(Export, option_values)
    rvsel.export_scores(settings, *_build_common_settings(option_values), progress=console.draw_progress)


export.hide_options(META_ANALYSIS_OPTIONS)  # they are parsed, so that the error can say where they belong

_METHOD_OPTIONS = MethodOptions(
    {
        Forward: forward.groups[Forward],
        Ccrs: ccrs.groups[Ccrs],
        Pset: pset.groups[Pset],
        RegionTests: test.groups[RegionTests],
    }
)


@_register_command(*_INPUT_SETTINGS, Scores, Model, Run, params=_METHOD_OPTIONS.params)
def check(**option_values: Any) -> None:
    """Validate and summarise the inputs of a run, in seconds.

    rvsel check --vcf cohort.vcf.gz --pheno traits.tsv --regions genes.bed
    """
    method = _METHOD_OPTIONS.build_method(option_values)
    click.echo(rvsel.check_inputs(method, *_build_common_settings(option_values)))


@_register_command(
    params=(
        click.Argument(["prefixes"], metavar="PREFIX...", nargs=-1, required=True),
        make_value_option(
            ["--out"],
            metavar="PREFIX",
            help="Prefix of the merged files. Default: print the regions table to standard output.",
        ),
        make_value_option(["--threads"], type=int, metavar="N", help=THREADS_HELP),
    )
)
def merge(prefixes: tuple[str, ...], out: str | None, threads: int | None) -> None:
    """Merge the chunks of a run or of an export, or those of different chromosomes.

    rvsel merge chunks/*.store --out run
    """
    if any(map(_is_export, prefixes)):
        require_valid_usage(out, "Give --out, the prefix of the merged export.")
        rvsel.merge_exports(prefixes, str(out))
        return
    results = rvsel.merge(prefixes, out, threads)
    if out is None:
        _print_regions_table(results)


@_register_command(Report, params=(click.Argument(["prefix"], type=click.Path(readable=False)),))
def report(prefix: str, **option_values: Any) -> None:
    """Write PREFIX.html, a self-contained report on a finished run.

    rvsel report run
    """
    rvsel.report(prefix, build_settings(Report, option_values))


@_register_command(Genotypes, Kinship)
def kinship(**option_values: Any) -> None:
    """Find close relatives from the genotypes, and write a table for --kinship.

    rvsel kinship --pfile exomes --out relatives
    """
    settings = build_settings(Kinship, option_values)
    table = rvsel.find_relatives(build_settings(Genotypes, option_values), settings, progress=console.draw_progress)
    if settings.out is None:
        from rvsel.kinship.output import write_pair_table

        write_pair_table(table, sys.stdout.buffer)
        sys.stdout.flush()


@_register_command(Simulation, Genotypes, Regions, Filters)
def simulate(**option_values: Any) -> None:
    """Simulate a cohort or a trait with known causal variants.

    If a genotype file is given, only a trait is simulated, for its samples.

    rvsel simulate --samples 2000 --genes 20 --risk 3 --protective 2 --gamma 0.5 --out cohort
    """
    has_genotypes = any(option_values[name] for name in _GENOTYPE_FILE_OPTIONS)
    genotypes = build_settings(Genotypes, option_values) if has_genotypes else None
    rvsel.simulate(
        settings=build_settings(Simulation, option_values),
        genotypes=genotypes,
        regions=build_settings(Regions, option_values),
        filters=build_settings(Filters, option_values),
    )


@_register_command()
def compile() -> None:
    """Compile the numerical kernels, and cache them for later jobs.

    Run it once on each CPU model, before the installation is made read-only. If RVSEL_CACHE_DIR is set, for this
    command and for the jobs, the machine code is cached in that directory instead.

    rvsel compile
    """
    rvsel.compile_kernels()


@_register_command(params=(click.Argument(["shell"], type=click.Choice(["bash", "zsh", "fish"])),))
def completion(shell: str) -> None:
    """Print the tab completion script for a shell.

    eval "$(rvsel completion bash)"
    """
    from click.shell_completion import get_completion_class

    completion_class = get_completion_class(shell)
    assert completion_class is not None
    completer = completion_class(cli, ctx_args={}, prog_name="rvsel", complete_var="_RVSEL_COMPLETE")
    click.echo(completer.source())
