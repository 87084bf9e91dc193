from tests.support.stream_fixtures import per_base_genotypes, redirect_stdin, tiny_batches

__all__ = ["per_base_genotypes", "redirect_stdin", "tiny_batches"]
