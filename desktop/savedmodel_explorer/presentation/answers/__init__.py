"""Write each answer's JSON by hand, because that is the contract."""
