"""Decides whether a model's answer is the gold answer."""

from mathmill_workloads.grading.boxes import last_boxed
from mathmill_workloads.grading.extraction import AnswerFormat
from mathmill_workloads.grading.grader import Grader, Verdict

__all__ = ["AnswerFormat", "Grader", "Verdict", "last_boxed"]
