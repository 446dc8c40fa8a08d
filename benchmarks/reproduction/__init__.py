"""The experiments of the two papers, one function a table or group of tables."""
