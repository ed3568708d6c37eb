"""Opening weight packs, and the disc locator's own. `zoo.export` writes packs. No torch."""
