"""What passes between the stages: samples, blocks, statuses and advice."""
