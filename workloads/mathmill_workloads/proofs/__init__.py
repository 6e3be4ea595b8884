"""Checks a model's Isabelle sketch, filling its gaps with common tactics and Sledgehammer."""

from mathmill_workloads.proofs.checker import Proof, ProofChecker
from mathmill_workloads.proofs.response import PROOF_PROMPT

__all__ = ["PROOF_PROMPT", "Proof", "ProofChecker"]
