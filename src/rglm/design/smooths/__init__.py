"""The bases and penalties of smooth terms. Wood (2017), "Generalized Additive Models", second edition, chapter 5."""
