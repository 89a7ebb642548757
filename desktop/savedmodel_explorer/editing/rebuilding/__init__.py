"""Write a new graph from a flow: frozen, cut at a layer, or for one signature."""
