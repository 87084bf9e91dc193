"""Run the screen and a method over batches of regions, for every command."""
