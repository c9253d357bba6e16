"""Working out shapes, meanings and MACs."""
