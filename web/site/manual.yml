# The manual on the static site. manual.py gives this file to Zensical.
site_name: netloupe manual
use_directory_urls: false
extra_css: [manual.css]
extra:
  generator: false

theme:
  font: false # web fonts would come from another host
  logo: icon.svg
  favicon: icon.svg
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as GitHub names headings

nav:
  - Introduction: index.md
  - Open the viewer: ../index.html
  - Guides:
      - guides/converter-bugs.md
      - guides/int8-accuracy.md
      - guides/caffe-to-onnx.md
      - guides/fit-a-device.md
      - guides/gate-in-ci.md
      - netron.md
  - Ways to use it:
      - viewer.md
      - site.md
      - commands.md
      - python.md
      - notebooks.md
      - remote-and-packed.md
  - Inspecting a model:
      - figures.md
      - memory.md
      - language-models.md
      - findings.md
      - targets.md
      - timings.md
  - Comparing and converting:
      - diff.md
      - diff-panes.md
      - running.md
      - accuracy.md
      - conversion.md
      - export.md
  - Formats:
      - formats/acuity.md
      - formats/bigdl.md
      - formats/caffe.md
      - formats/coreml.md
      - formats/darknet.md
      - formats/executorch.md
      - formats/keras.md
      - formats/mnn.md
      - formats/ncnn.md
      - formats/onnx.md
      - formats/openvino.md
      - formats/paddle.md
      - formats/pnnx.md
      - formats/pytorch.md
      - formats/dlc.md
      - formats/tensorflow.md
      - formats/tflite.md
      - formats/weights-only.md
  - Extending:
      - catalogues.md
      - kinds.md
      - plugins.md
  - About:
      - performance.md
      - security.md
      - changelog.md
      - architecture.md
      - layout.md
      - viewer-protocol.md
