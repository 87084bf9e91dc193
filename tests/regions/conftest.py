from tests.support.stream_fixtures import every_base, piped, tiny_batches

__all__ = ["every_base", "piped", "tiny_batches"]
