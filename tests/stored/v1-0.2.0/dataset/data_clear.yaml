# Not for training: val and test both name the test images of 'clear', for `yolo val`.
train: images/train
val: images/test/clear
test: images/test/clear
nc: 2
names:
  0: pedestrian
  1: car
