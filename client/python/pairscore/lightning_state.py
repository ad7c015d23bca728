"""Reads the state of the Lightning Trainer that is running the caller, without importing it."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pairscore.arrays import is_instance
from pairscore.wire import Params


class TrainerState(NamedTuple):
    labels: Params
    is_sanity_check: bool = False
    has_exact_shards: bool = False  # The samplers give each row to exactly one process.


def _find_trainer() -> Any:
    """Searches the call stack, because a metric has no reference to the module that owns it."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        instance = frame.f_locals.get("self") if frame.f_code.co_argcount else None
        for module_name in ("lightning.pytorch", "pytorch_lightning"):
            if is_instance(instance, module_name, "Trainer"):
                return instance
    return None


def _iterate_samplers(loaders: Any) -> Iterator[Any]:
    if isinstance(loaders, Mapping | list | tuple):
        for item in loaders.values() if isinstance(loaders, Mapping) else loaders:
            yield from _iterate_samplers(item)
    else:
        yield getattr(loaders, "sampler", None)


def read_trainer_state() -> TrainerState:
    trainer = _find_trainer()
    if trainer is None or trainer.state.stage is None:
        return TrainerState({})
    stage = trainer.state.stage
    loaders = getattr(
        trainer, f"{stage.dataloader_prefix}_dataloader{'' if trainer.training else 's'}"
    )
    has_exact_shards = all(
        is_instance(sampler, "torch.utils.data", "DistributedSampler")
        and sampler.num_replicas == trainer.world_size
        and sampler.total_size == len(sampler.dataset)
        for sampler in _iterate_samplers(loaders)
    )
    labels = {"stage": stage.value, "epoch": trainer.current_epoch, "step": trainer.global_step}
    return TrainerState(labels, trainer.sanity_checking, has_exact_shards)
