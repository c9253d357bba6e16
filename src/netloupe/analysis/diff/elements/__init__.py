"""Following where each element goes as data is reshaped, transposed or sliced, without computing any."""
