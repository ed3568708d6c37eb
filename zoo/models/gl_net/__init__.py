"""GL-Net (Jiang, Tan and Peng, IEEE Access 2019)."""
