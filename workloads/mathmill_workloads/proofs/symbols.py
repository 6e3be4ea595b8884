"""Isabelle's names for the Unicode characters that proofs are commonly written with."""

_GREEK = (
    "α alpha β beta γ gamma δ delta ε epsilon ζ zeta η eta θ theta ι iota κ kappa μ mu ν nu ξ xi π pi "
    "ρ rho σ sigma τ tau υ upsilon φ phi χ chi ψ psi ω omega Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi "
    "Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega"
)
_SIGNS = (
    "λ lambda ∀ forall ∃ exists ∄ nexists ∧ and ∨ or ¬ not ⋀ And ≤ le ≥ ge ≠ noteq ≡ equiv ∈ in ∉ notin "
    "⊂ subset ⊆ subseteq ⊇ supseteq ∩ inter ∪ union ⋂ Inter ⋃ Union ∑ Sum ∏ Prod × times ∘ circ ¦ bar "
    "→ rightarrow ⟶ longrightarrow ⇒ Rightarrow ⟹ Longrightarrow ↔ leftrightarrow ⟷ longleftrightarrow "
    "⌊ lfloor ⌋ rfloor ⌈ lceil ⌉ rceil ⟦ lbrakk ⟧ rbrakk ℕ nat ℤ int ℚ rat ℝ real ℂ complex 𝗂 i ∞ infinity "
    "… dots ‹ open › close ― comment ⇩ ^sub ⇧ ^sup"
)

GREEK_LETTERS = _GREEK.split()[1::2]
_WORDS = f"{_GREEK} {_SIGNS}".split()
_SPELLINGS = {ord(sign): rf"\<{name}>" for sign, name in zip(_WORDS[::2], _WORDS[1::2], strict=True)}


def spell_symbols(text: str) -> str:
    return text.translate(_SPELLINGS)
