"""An engine's process. It talks to its rank over file descriptor 3, a socket that nothing else can reach."""

import traceback
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import torch
from vllm import LLM, SamplingParams
from vllm.distributed.weight_transfer import WeightTransferEngineFactory
from vllm.distributed.weight_transfer.ipc_engine import IPCWeightTransferEngine
from vllm.model_executor.layers.vocab_parallel_embedding import ParallelLMHead
from vllm.sampling_params import RequestOutputKind

from mathmill_workloads.sampling.vllm_engine.messages import (
    CPU_TRANSFER,
    Abort,
    Add,
    Call,
    Drawn,
    Failed,
    Piece,
    Returned,
)


class CpuTransfer(IPCWeightTransferEngine):  # type: ignore[misc]
    """vLLM's own receiver, but given each tensor's bytes in place of a CUDA handle to them."""

    def receive_weights(self, update_info: Any) -> None:
        described = zip(update_info.ipc_handles, update_info.dtype_names, update_info.shapes, strict=True)
        weights = [
            torch.from_numpy(handles["cpu"].copy()).view(getattr(torch, dtype)).view(shape)
            for handles, dtype, shape in described
        ]
        self.model.load_weights(list(zip(update_info.names, weights, strict=True)))

    def finish_weight_update(self) -> None:
        super().finish_weight_update()
        # On a CPU the head computes from a packed copy, which vLLM leaves stale if its weights are tied.
        for head in (module for module in self.model.modules() if isinstance(module, ParallelLMHead)):
            head.quant_method.process_weights_after_loading(head)


# The workers of tensor parallelism import this module too, since it is the main one.
WeightTransferEngineFactory.register_engine(CPU_TRANSFER, CpuTransfer)


def main() -> None:
    rank, llm = Connection(3), None
    try:
        llm = LLM(**rank.recv())
        rank.send(Returned(None))
        _serve(llm, rank)
    except EOFError:  # The step is over.
        pass
    except Exception as error:
        traceback.print_exc()
        is_refusal = llm is None and isinstance(error, ValueError | NotImplementedError)
        rank.send(Failed(" ".join(f"{type(error).__name__}: {error}".split()), is_refusal))


def _serve(llm: LLM, rank: "Connection[Any, Any]") -> NoReturn:
    engine = llm.llm_engine
    while True:
        if engine.has_unfinished_requests() and not rank.poll():
            rank.send(Drawn([_piece(output) for output in engine.step()]))
            continue
        match rank.recv():
            case Call(method, arguments):
                rank.send(Returned(getattr(llm, method)(*arguments)))
            case Add(orders):
                for name, (prompt, settings) in orders.items():
                    params = SamplingParams(**settings, output_kind=RequestOutputKind.DELTA)
                    engine.add_request(name, {"prompt_token_ids": list(prompt)}, params)
            case Abort(ids):
                engine.abort_request(ids)


def _piece(output: Any) -> Piece:
    (drawn,) = output.outputs
    # At each position, that of the drawn token comes first.
    log_probs = [drawn.logprobs.logprobs[at] for at in drawn.logprobs.start_indices]
    return Piece(output.request_id, list(drawn.token_ids), log_probs, drawn.finish_reason)


if __name__ == "__main__":
    main()
