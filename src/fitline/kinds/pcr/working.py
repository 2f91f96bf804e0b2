"""The working of principal component regression."""

import numpy as np

from fitline.arrays import Floats
from fitline.kinds.pcr.model import PcrModel
from fitline.messages import say
from fitline.show.document import Document
from fitline.show.explain.standardized import StandardizedWorking
from fitline.show.explain.writing import MOST_TERMS, abridged, figure, matrix, part, steps, words
from fitline.show.mathml import Math


class PcrWorking(StandardizedWorking[PcrModel]):
    @property
    def route(self) -> str:
        return "pcr"

    def solve(self, gram: Floats, right: Floats) -> tuple[Floats, Floats]:
        sizes, axes = (own[..., ::-1][..., : self.fit.components] for own in np.linalg.eigh(gram))
        return np.diag(sizes), axes @ (axes.T @ right / sizes)

    def steps(self) -> Document:
        fit, (gram, right) = self.fit, self.system
        z, zt, c, names = self.letter, self.transposed, self.slopes, fit.design.names
        sizes = self.solved[0].diagonal()
        rows = [
            [str(at), figure(size, 7), f"{size / gram.trace():.2%}"]
            for at, size in enumerate(sizes[:MOST_TERMS].tolist(), 1)
        ]
        headers = [say("remedies.component"), Math("d_k"), say("remedies.explained")]
        return [
            part("components"),
            matrix(f"{zt}*{z}", gram, names),
            matrix(f"{zt}*y", right, names),
            words("eigenvectors", count=fit.components),
            *abridged(headers, rows, len(sizes)),
            steps(c, f"sum(v_k*(v_k^T*{zt}*y / d_k))"),
            matrix(c, self.solved[1], names),
        ]
