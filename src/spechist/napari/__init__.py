"""The napari plug-in. ``napari.yaml`` lists what it offers; nothing else imports it."""
