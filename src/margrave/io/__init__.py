"""Files: models, LIBSVM's formats, and tables with their preparation."""
