"""m_net weights for fundus-zoo."""
