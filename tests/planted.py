from halfway.testing import planted, rotation

__all__ = ["planted", "rotation"]
