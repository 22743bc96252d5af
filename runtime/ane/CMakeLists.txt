# libane
