name: spechist
display_name: spechist
categories: [Segmentation, Annotation, Measurement]
contributions:
  commands:
    - id: spechist.segment
      title: Segment images by painting on them
      python_name: spechist.napari.segment:SegmentPanel
    - id: spechist.inspect
      title: Inspect a folder of parts
      python_name: spechist.napari.inspect:InspectPanel
    - id: spechist.mosaic
      title: Open a mosaic of three textures
      python_name: spechist.napari.samples:mosaic
    - id: spechist.stack
      title: Open a stack of mosaics
      python_name: spechist.napari.samples:stack
  widgets:
    - command: spechist.segment
      display_name: Segment
    - command: spechist.inspect
      display_name: Inspect
  sample_data:
    - command: spechist.mosaic
      key: mosaic
      display_name: Three textures
    - command: spechist.stack
      key: stack
      display_name: Three textures (stack)
