"""Task losses and calibration penalties, for use in a study or in your own training loop.

A *task loss* replaces cross-entropy. A *penalty* is added to a task loss with a weight, as in
``task(logits, labels) + beta * penalty(logits, labels)``.

Each loss is a `torch.nn.Module`, and is called as ``loss(logits, labels, indices)``. It returns the
mean over the batch, in float32 or better. ``indices`` are the indices of the batch's samples in the
training set. Only the losses that remember earlier predictions need them.

Every loss takes the inputs that `torch.nn.functional.cross_entropy` takes, wherever its formula has
a meaning. For any other input it raises a `ValueError`.
"""

from macso.losses.acls import ACLSLoss
from macso.losses.adafocal import AdaFocalLoss
from macso.losses.brier import BrierLoss
from macso.losses.bsce_gra import BSCEGRALoss
from macso.losses.cals import CALSLoss
from macso.losses.confidence_penalty import ConfidencePenaltyLoss
from macso.losses.crl import CRLLoss
from macso.losses.dca import DCALoss
from macso.losses.dual_focal import DualFocalLoss
from macso.losses.flsd import FLSDLoss
from macso.losses.focal import FocalLoss
from macso.losses.label_smoothing import LabelSmoothingLoss
from macso.losses.logit_norm import LogitNormLoss
from macso.losses.macso import MACSOLoss, correlation_loss
from macso.losses.mbls import MbLSLoss
from macso.losses.mdca import MDCALoss
from macso.losses.mmce import MMCELoss
from macso.losses.nll import NLLLoss
from macso.losses.soft import SoftTargetLoss

__all__ = [
    "ACLSLoss",
    "AdaFocalLoss",
    "BSCEGRALoss",
    "BrierLoss",
    "CALSLoss",
    "CRLLoss",
    "ConfidencePenaltyLoss",
    "DCALoss",
    "DualFocalLoss",
    "FLSDLoss",
    "FocalLoss",
    "LabelSmoothingLoss",
    "LogitNormLoss",
    "MACSOLoss",
    "MDCALoss",
    "MMCELoss",
    "MbLSLoss",
    "NLLLoss",
    "SoftTargetLoss",
    "correlation_loss",
]
