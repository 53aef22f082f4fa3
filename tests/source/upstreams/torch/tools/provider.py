import os


def dynamic_metadata(field, settings):
    if field == "version":
        return os.environ.get("PYTORCH_BUILD_VERSION", "0.0.0+checkout")
    return list(filter(None, os.environ.get("PYTORCH_EXTRA_INSTALL_REQUIREMENTS", "").split("|")))
