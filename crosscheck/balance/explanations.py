def explain(piece, scene):
    return f"off by {piece.mismatch.error:.2g}", None
