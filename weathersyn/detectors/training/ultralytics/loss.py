"""YOLOv8's loss in fixed shapes, so that it can be a CUDA graph.

Ultralytics' version picks out the anchors that matter, which makes the CPU wait for the GPU a dozen times a step. This
one computes every pair and weights the others by zero. The tests hold the two equal.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.metrics import bbox_iou
from ultralytics.utils.tal import make_anchors

_LEAST_SLOTS = 16
_MAX_PAIRS = 20_000_000


def padded_targets(batch: dict[str, Any]) -> Tensor:
    """Images x slots x (class, x0, y0, x1, y1), in fractions and zero where empty. Slots are a power of two."""
    image = batch["batch_idx"].long()
    counts = torch.bincount(image, minlength=len(batch["img"]))
    slots = max(_LEAST_SLOTS, 1 << (int(counts.max()) - 1).bit_length())
    centres, sizes = batch["bboxes"].split(2, 1)
    targets = torch.zeros(len(counts), slots, 5)
    targets[torch.arange(slots) < counts[:, None]] = torch.cat(
        [batch["cls"], centres - sizes / 2, centres + sizes / 2], 1
    )
    return targets


class FixedShapeLoss:
    """Stands in for the `stock` criterion, whose settings it takes, and to which it leaves crowded batches."""

    def __init__(self, stock: Any, wrap: Callable[[Any], Any] = lambda function: function) -> None:
        self._stock, self._losses = stock, wrap(self._compute)
        self._gains = torch.tensor([stock.hyp.box, stock.hyp.cls, stock.hyp.dfl], device=stock.device)
        self._least_side = stock.assigner.stride_val

    def __call__(self, predictions: dict[str, Any], batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        boxes, targets = predictions["boxes"], batch["targets"]
        if targets.shape[:2].numel() * boxes.shape[2] > _MAX_PAIRS:
            return self._stock(predictions, batch)  # type: ignore[no-any-return]
        if not hasattr(self, "_anchors"):  # every batch has the same image size
            self._anchors, self._strides = make_anchors(predictions["feats"], self._stock.stride)
            height, width = batch["img"].shape[2:]
            self._size = boxes.new_tensor([width, height] * 2)
        losses = self._losses(boxes, predictions["scores"], targets)
        return losses * len(boxes), dict(zip(self._stock.loss_names, losses.detach().clone(), strict=True))

    def _compute(self, box_logits: Tensor, class_logits: Tensor, targets: Tensor) -> Tensor:
        """Box (CIoU), class (cross-entropy) and distribution focal loss, each over the sum of the target scores."""
        bins = self._stock.proj
        log_chances = box_logits.unflatten(1, (4, -1)).log_softmax(2)  # images x sides x bins x anchors
        before, after = (log_chances.exp() * bins[:, None]).sum(2).mT.split(2, 2)
        boxes = torch.cat([self._anchors - before, self._anchors + after], 2)
        with torch.no_grad():
            classes, truth, weight = self._assign(boxes * self._strides, class_logits.sigmoid(), targets)
            # Anchors without an object get a harmless box, since zero times NaN would not be zero.
            truth = torch.where(weight[..., None] > 0, truth / self._strides, boxes)
            reach = torch.cat([self._anchors - truth[..., :2], truth[..., 2:] - self._anchors], 2)
            reach = reach.clamp(0, len(bins) - 1.01).mT[:, :, None]
            wanted_chances = (1 - (reach - bins[:, None]).abs()).relu()
            class_ids = torch.arange(class_logits.shape[1], device=classes.device)[:, None]
            wanted_scores = (classes[:, None] == class_ids) * weight[:, None]
        losses = [
            ((1 - bbox_iou(boxes, truth, xywh=False, CIoU=True)[..., 0]) * weight).sum(),
            functional.binary_cross_entropy_with_logits(class_logits, wanted_scores, reduction="sum"),
            (-(log_chances * wanted_chances).sum(2).mean(1) * weight).sum(),
        ]
        return torch.stack(losses) * self._gains / weight.sum().clamp(min=1)

    def _assign(self, boxes: Tensor, scores: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each anchor's class, box and target score, by the task-aligned assignment of TOOD (Feng et al. 2021)."""
        rule = self._stock.assigner
        classes, truth = targets[..., 0].long(), targets[..., 1:] * self._size
        centres, sides = (truth[..., :2] + truth[..., 2:]) / 2, truth[..., 2:] - truth[..., :2]
        reach = sides.clamp(min=self._least_side) / 2 * (sides > 0)  # a tiny object still gets anchors
        x, y = (self._anchors * self._strides).T
        inside = ((x - centres[..., :1]).abs() < reach[..., :1]) & ((y - centres[..., 1:]).abs() < reach[..., 1:])
        overlap = bbox_iou(truth[:, :, None], boxes[:, None], xywh=False, CIoU=True)[..., 0]  # images x slots x anchors
        overlap = torch.where(inside, overlap.relu(), 0)
        alignment = scores.gather(1, classes[..., None].expand_as(overlap)) ** rule.alpha * overlap**rule.beta
        chosen = (alignment >= alignment.topk(rule.topk).values[..., -1:]) & (alignment > 0)
        # An anchor that several objects chose goes to the one that its box overlaps most.
        owner = torch.where(chosen.sum(1) > 1, overlap.argmax(1), chosen.max(1).indices)
        slots = torch.arange(targets.shape[1], device=owner.device)[:, None]
        owned = (owner[:, None] == slots) & chosen.any(1, keepdim=True)
        alignment, best_overlap = alignment * owned, (overlap * owned).amax(2, keepdim=True)
        weight = (alignment * (best_overlap / (alignment.amax(2, keepdim=True) + rule.eps))).amax(1)
        return classes.gather(1, owner), truth.gather(1, owner[..., None].expand(-1, -1, 4)), weight
