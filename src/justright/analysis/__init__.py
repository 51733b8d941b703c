"""From validation results to the floor, the parts of the loss, the gains and the verdict."""
