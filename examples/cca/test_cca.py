from pathlib import Path

from cca import CCA

from halfway.testing import AlignerContract


class TestCCA(AlignerContract):
    config = Path(__file__).parent / "aligner" / "cca.yaml"

    def make(self):
        return CCA()
