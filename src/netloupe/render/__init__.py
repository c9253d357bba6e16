"""What a graph looks like. The viewer and exported pictures both draw the `Scene` of `render.scene`."""
